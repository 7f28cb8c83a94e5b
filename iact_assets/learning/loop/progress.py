"""How far a training has come, and the file that lets it go on after an interruption."""

import json
import logging
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from iact_assets.learning.loop.steps import Learner

logger = logging.getLogger(__name__)


@dataclass
class Progress:
    history: list[dict] = field(default_factory=list)
    best_epoch: int = 0
    best_weights: dict[str, Tensor] = field(default_factory=dict)


def weights_of(network: nn.Module) -> dict[str, Tensor]:
    """A copy on the CPU, laid out as safetensors wants it."""
    return {
        name: tensor.to("cpu", copy=True, memory_format=torch.contiguous_format).contiguous()
        for name, tensor in network.state_dict().items()
    }


def section(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def save_progress(path: Path, fingerprint: str, progress: Progress, learner: Learner) -> None:
    """Replaces the file in one step, so a kill leaves the last epoch or this one."""
    sections = {"best": progress.best_weights, "network": weights_of(learner.network), "kept": weights_of(learner.kept)}
    for index, state in learner.optimizer.state_dict()["state"].items():
        sections[f"optimizer{index}"] = {name: tensor.cpu().contiguous() for name, tensor in state.items()}
    tensors = {f"{prefix}/{name}": tensor for prefix, part in sections.items() for name, tensor in part.items()}
    notes = {"fingerprint": fingerprint, "history": json.dumps(progress.history), "best": str(progress.best_epoch)}
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.name}.tmp")
    unfinished.write_bytes(save(tensors, notes))
    unfinished.replace(path)


def load_progress(path: Path, fingerprint: str, learner: Learner) -> Progress:
    """Restores the learner. A file that is missing, damaged or from another training means a fresh start."""
    if not path.exists():
        return Progress()
    try:
        with safe_open(path, "pt") as file:
            notes, names = file.metadata() or {}, file.keys()
            tensors = {name: file.get_tensor(name).clone() for name in names}
    except SafetensorError as error:
        logger.warning("%s is damaged (%s); training starts again", path, error)
        return Progress()
    if notes.get("fingerprint") != fingerprint:
        return Progress()
    try:
        learner.network.load_state_dict(section(tensors, "network/"))
        learner.kept.load_state_dict(section(tensors, "kept/"))
    except RuntimeError as error:
        raise ValueError(f"{path} was written for other layers, by another version; delete it") from error
    state = {
        # Fused optimizers assume that their state lies in memory as its parameter does.
        index: {
            name: torch.empty_like(parameter).copy_(tensor) if tensor.dim() else tensor
            for name, tensor in section(tensors, f"optimizer{index}/").items()
        }
        for index, parameter in enumerate(learner.parameters)
    }
    learner.optimizer.load_state_dict(learner.optimizer.state_dict() | {"state": state})
    return Progress(json.loads(notes["history"]), int(notes["best"]), section(tensors, "best/"))
