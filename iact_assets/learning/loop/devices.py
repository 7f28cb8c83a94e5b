"""Where and in what precision a network runs."""

import logging
from collections.abc import Callable, Sequence
from functools import cache

import torch

from iact_assets.learning.loop.network import Recipe
from iact_assets.learning.settings import DeviceName, Precision

logger = logging.getLogger(__name__)
_OLDEST_FOR_TRITON = (8, 0)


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


@cache
def runs_triton(device: torch.device) -> bool:
    """Whether our own GPU kernels can be built here. PyTorch's layers give the same results, more slowly."""
    if torch.cuda.get_device_capability(device) < _OLDEST_FOR_TRITON:
        return False
    try:
        from triton.runtime import driver

        driver.active.get_current_target()  # builds a helper, and so needs a C compiler and Python's headers
    except Exception as error:
        logger.warning("Triton does not work here (%s), so slower layers are used", error)
        return False
    return True


def side_by_side(jobs: Sequence[Callable[[], None]], device: torch.device) -> None:
    """On a GPU, independent chains of small kernels overlap, each on a stream of its own. They must work in place."""
    if device.type != "cuda":
        for job in jobs:
            job()
        return
    main, streams = torch.cuda.current_stream(device), [_stream(device, number) for number in range(len(jobs))]
    for stream, job in zip(streams, jobs, strict=True):
        stream.wait_stream(main)
        with torch.cuda.stream(stream):
            job()
    for stream in streams:
        main.wait_stream(stream)


@cache
def _stream(device: torch.device, number: int) -> torch.cuda.Stream:
    # High priority has a pool of its own, so this is never the stream on which a graph is captured.
    return torch.cuda.Stream(device, priority=-1)
