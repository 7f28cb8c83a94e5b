"""Where and in what precision a network runs."""

import torch

from iact_assets.learning.loop.network import Recipe
from iact_assets.learning.settings import DeviceName, Precision


def choose_device(name: DeviceName) -> torch.device:
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise ValueError('the device is set to "cuda", but PyTorch finds no GPU; use "auto" or "cpu"')
    return torch.device("cuda", torch.cuda.current_device())


def trains_in_bfloat16(precision: Precision, recipe: Recipe, device: torch.device) -> bool:
    """With "auto", only where the processor has instructions for it; emulated, it is slower than float32."""
    if device.type == "cuda":
        return precision == "bfloat16" or (precision == "auto" and torch.cuda.is_bf16_supported(False))
    if not recipe.gains_from_bfloat16_on_cpu:
        return False
    has_instructions = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return precision == "bfloat16" or (precision == "auto" and has_instructions)
