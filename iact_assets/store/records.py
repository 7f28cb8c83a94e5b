"""What the ledger records. Changing these changes the store's format."""

from dataclasses import dataclass, field
from typing import Any, Literal

from iact_assets.science.file_facts import RunSummary
from iact_assets.store.objects import Summary


@dataclass(frozen=True)
class Part:
    """The kept images of one file that share a telescope type and a pixel order."""

    number: int
    camera: str
    camera_name_in_file: str
    effective_focal_length_m: float
    content: str
    """Fingerprint of the images; it does not depend on the file's name."""
    cleaning: dict[str, Any] | None
    """None if no cleaning was ours to do."""
    has_images: bool
    n_kept: int
    brightest_labelled_pe: float
    brightest_observed_pe: float
    statistics: RunSummary


@dataclass(frozen=True)
class Ingested:
    """What came of reading one version of a file."""

    object: str
    digest: str
    recipe: str
    """Fingerprint of how it was read: the processing version and the stated particle."""
    info: dict[str, Any]
    counts: dict[str, int]
    spans: list[list[int]]
    """Each is [obs_id, primary, first event_id, last event_id]. Only files whose spans meet can share images."""
    parts: list[Part]

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Ingested:
        return cls(**{**values, "parts": [Part(**part) for part in values["parts"]]})


@dataclass(frozen=True)
class FileRecord:
    file_id: str
    path: str
    particle: str | None = None
    withdrawn: bool = False
    stamp: list[int] | None = None
    """Size and times of the file when it was last ingested or refused."""
    ingested: Ingested | None = None
    refusal: str | None = None
    n_failures: int = 0
    """Attempts in a row that ended in neither: a crash, a full disk."""
    failure: str | None = None
    failed_stamp: list[int] | None = None

    @property
    def key(self) -> str:
        return self.file_id

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> FileRecord:
        return cls(**{**values, "ingested": values["ingested"] and Ingested.from_dict(values["ingested"])})


@dataclass(frozen=True)
class Result:
    """One finished task of a step. `cut` is None for steps that cover all cuts."""

    step: str
    cut: int | None
    scope: str
    fingerprint: str
    object: str
    summary: Summary
    files: list[str]
    """Names in the object's folder."""
    finished_at: str
    part: str | None = None
    """The key of the one file part that it describes; it leaves the views when that does."""
    superseded: bool = False

    @property
    def key(self) -> str:
        return f"{self.step}/{self.cut}/{self.scope}/{self.fingerprint}"


@dataclass(frozen=True)
class ModelRecord:
    """Listed under "models" in the summary of the result whose folder holds the model."""

    model_id: str
    kind: Literal["supervised", "refined", "baseline"]
    architecture: str
    camera: str
    intensity_cut: int
    tasks: list[str]
    data_fingerprint: str
    training_parts: list[str]
    """Keys of the labelled file parts."""
    n_train: int
    settings: dict[str, Any]
    seed: int
    code_version: str
    cleaning: dict[str, Any] | None
    """None if its training images came already cleaned."""
    conditions: dict[str, Any]
    """Ranges of zenith and pixel noise in the training files."""
    from_our_simulator: bool
    parent_id: str | None = None
    refined_on: list[str] = field(default_factory=list)
    """The file_id of each observed run that it, or a model it descends from, learnt from."""
    object: str = ""
    created_at: str = ""

    def suits(self, part: Part) -> bool:
        """A model must not see images that were cleaned otherwise than its training images."""
        return self.cleaning is None or part.cleaning in (None, self.cleaning)


@dataclass(frozen=True)
class Decision:
    """One line in the history of a champion."""

    camera: str
    cut: int
    action: Literal["promote", "refuse", "rollback", "pin", "unpin"]
    model_id: str
    reason: str
    by_user: bool = False
    decided_at: str = ""


@dataclass(frozen=True)
class Failure:
    """The last error of a step, until it next succeeds."""

    step: str
    cut: int | None
    error: str

    @property
    def key(self) -> str:
        return f"{self.step}/{self.cut}"
