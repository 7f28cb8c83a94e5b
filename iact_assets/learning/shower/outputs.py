"""What the default network's outputs mean, and their losses."""

import torch
from torch import Tensor
from torch.nn import functional

from iact_assets.science.metrics import CONTAINMENT

# The source lies ahead of the image or behind it, and each pair holds one value for each case.
CLASS_LOGIT, AHEAD_LOGIT, LOG_RADIUS = 0, 1, 2
ALONG, ACROSS, LOG_ALONG_ERROR, LOG_ACROSS_ERROR = slice(3, 5), slice(5, 7), slice(7, 9), slice(9, 11)
LOG_ENERGY, LOG_ENERGY_ERROR = 11, 12

_TYPICAL_LOG_ERROR = -1.5
_DEGREES_OF_FREEDOM = 4


def error_from(output: Tensor) -> Tensor:
    return (output + _TYPICAL_LOG_ERROR).clamp(-7, 4).exp()


def step_to_source(outputs: Tensor, is_ahead: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Along and across the axis, in units of the usual distance, to the given side or else the likelier one."""
    is_ahead = outputs[..., AHEAD_LOGIT] > 0 if is_ahead is None else is_ahead
    along = (1 + 0.5 * _pick(outputs[..., ALONG], is_ahead)) * (2 * is_ahead - 1)
    return along, 0.2 * _pick(outputs[..., ACROSS], is_ahead)


def cross_entropy(logits: Tensor, truth: Tensor) -> Tensor:
    return functional.softplus(logits * (1 - 2 * truth))


def surprise(miss: Tensor, error_output: Tensor) -> Tensor:
    """Negative log-likelihood of Student's t, whose tails forgive hopeless images."""
    error = error_from(error_output)
    return (_DEGREES_OF_FREEDOM + 1) / 2 * torch.log1p((miss / error) ** 2 / _DEGREES_OF_FREEDOM) + error.log()


def direction_loss(outputs: Tensor, true_along: Tensor, true_across: Tensor) -> Tensor:
    is_ahead = true_along > 0
    along, across = step_to_source(outputs, is_ahead)
    loss = 2 * cross_entropy(outputs[..., AHEAD_LOGIT], is_ahead.float())
    loss = loss + surprise(along - true_along, _pick(outputs[..., LOG_ALONG_ERROR], is_ahead))
    loss = loss + surprise(across - true_across, _pick(outputs[..., LOG_ACROSS_ERROR], is_ahead))
    # The radius learns a quantile of the actual answer's miss, wrong sides included.
    along, across = step_to_source(outputs.detach())
    miss = torch.hypot(along - true_along, across - true_across) + 1e-4
    excess = miss.log() - error_from(outputs[..., LOG_RADIUS]).log()
    return loss + 0.3 * torch.maximum(CONTAINMENT * excess, (CONTAINMENT - 1) * excess)


def _pick(pairs: Tensor, is_ahead: Tensor) -> Tensor:
    return torch.where(is_ahead, pairs[..., 0], pairs[..., 1])
