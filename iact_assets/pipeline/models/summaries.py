"""What the steps from tensors to predictions record."""

from dataclasses import dataclass, field
from typing import Any

from iact_assets.store.records import Summary


@dataclass(frozen=True)
class Provenance:
    """The fields of a ModelRecord that describe its labelled data."""

    data_fingerprint: str
    training_parts: list[str]
    cleaning: dict[str, Any] | None
    conditions: dict[str, Any]
    from_our_simulator: bool


@dataclass(frozen=True, kw_only=True)
class Tensors(Summary):
    """The images are in the first object that it uses."""

    network_tasks: list[str]
    baseline_tasks: list[str]
    provenance: Provenance


@dataclass(frozen=True, kw_only=True)
class AboutModel(Summary):
    model_id: str


@dataclass(frozen=True, kw_only=True)
class PartPredictions(Summary):
    model_id: str
    n_images: int
    is_observed: bool
    gammaness: list[int]
    """A histogram."""


@dataclass(frozen=True, kw_only=True)
class ShelfPredictions(Summary):
    model_id: str = ""
    content: str = ""
    """Of the camera's share of the shelf, as it was scored."""
    n_images: int = 0
    gammaness: dict[str, list[int]] = field(default_factory=dict)
    """Histograms of the observed and of the simulated images."""
