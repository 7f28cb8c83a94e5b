"""The Muon optimizer (Jordan et al., 2024), for many small matrices.

PyTorch's own takes one matrix at a time, in bfloat16, and leaves the other parameters to a second optimizer.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor, nn

_SMALLEST_SIDE = 16
_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Muon(torch.optim.AdamW):
    """Hidden layers move along their momentum with its singular values levelled; the other parameters follow AdamW."""

    def __init__(
        self, parameters: Iterable[nn.Parameter], rate: float, device: torch.device, decay: float, other_decay: float
    ) -> None:
        on_gpu = device.type == "cuda"
        lr = torch.tensor(rate, device=device) if on_gpu else rate
        self.decay = decay
        super().__init__(parameters, lr, betas=(0.9, 0.99), weight_decay=other_decay, fused=True, capturable=on_gpu)
        self.matrices: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for parameter in self.param_groups[0]["params"]:
            if parameter.dim() == 2 and min(parameter.shape) >= _SMALLEST_SIDE:
                self.matrices[parameter.shape].append(parameter)
                self.state[parameter] = {"step": torch.zeros((), device=device), "mean": torch.zeros_like(parameter)}

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        rate = self.param_groups[0]["lr"]
        for shape, group in self.matrices.items():
            if not (matrices := [matrix for matrix in group if matrix.grad is not None]):
                continue
            gradients = [matrix.grad for matrix in matrices if matrix.grad is not None]
            means = [self.state[matrix]["mean"] for matrix in matrices]
            torch._foreach_lerp_(means, gradients, 1 - _MOMENTUM)
            ahead = torch.stack(gradients).lerp_(torch.stack(means), _MOMENTUM)
            # The factor gives steps of the size that Adam takes, so that one rate serves both.
            change = _levelled(ahead).mul_(0.2 * max(shape) ** 0.5).add_(torch.stack(matrices), alpha=self.decay)
            torch._foreach_sub_(matrices, change.mul_(rate).unbind())
            for matrix in matrices:
                matrix.grad = None
        super().step()


def _levelled(matrices: Tensor) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return _levelled(matrices.mT).mT.contiguous()
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(
            matrices, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), matrices, beta=linear
        )
    return matrices
