"""What the ledger records. These are the store's format: a new field needs a default, and other changes a migration."""

from dataclasses import dataclass, field
from typing import Any, Literal

from iact_assets.science.file_facts import FileInfo, Role, RunSummary
from iact_assets.store.objects import Inventory

UNSHELVED = 0
"""The shelf of the files that have not been read."""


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

    digest: str
    recipe: str
    """How it was read: the edition of the readers, a slash, and `FileRecord.stated`."""
    info: FileInfo
    counts: dict[str, int]
    spans: list[list[int]]
    """Each is [obs_id, primary, first event_id, last event_id]. Only files whose spans meet can share images."""
    parts: list[Part]
    size: int = 0
    """Of the input file, in bytes."""
    object: str = ""
    files: Inventory = field(default_factory=dict)
    is_damaged: bool = False

    @property
    def is_labelled(self) -> bool:
        return any(part.brightest_labelled_pe >= 0 for part in self.parts)

    @property
    def is_simulation(self) -> bool:
        return self.is_labelled or bool(self.info.productions)


@dataclass(frozen=True)
class Location:
    """A path at which a file is, or was."""

    path: str
    stamp: list[int] | None
    """Size and times when it was last read there. Empty once it is known to have left."""
    withdrawn: bool = False


@dataclass(frozen=True)
class FileRecord:
    """One content, wherever it lies. `path` and `stamp` are its main location."""

    file_id: str
    path: str
    particle: str | None = None
    withdrawn: bool = False
    stamp: list[int] | None = None
    ingested: Ingested | None = None
    refusal: str | None = None
    n_failures: int = 0
    """Attempts in a row that ended in neither: a crash, a full disk."""
    failure: str | None = None
    failed_stamp: list[int] | None = None
    retry_at: float | None = None
    """Unix time from which a fault that may pass is worth another attempt."""
    others: list[Location] = field(default_factory=list)
    """Copies, links and former paths."""
    is_named: bool = False
    """The user gave this path itself, and not only its folder."""
    shelf: int = UNSHELVED
    role: Role | None = None

    @property
    def key(self) -> str:
        return self.file_id

    @property
    def stated(self) -> str:
        """What the user said of it, which decides how it is read."""
        return f"{self.particle}/{self.role}" if self.role else str(self.particle)

    @property
    def locations(self) -> list[Location]:
        return [Location(self.path, self.stamp, self.withdrawn), *self.others]


@dataclass(frozen=True)
class Shelf:
    """A few hundred files that are planned and published together. All files of one run are on one shelf."""

    number: int
    n_files: int = 0
    digest: int = 0
    """Changes with any of its files' records."""

    @property
    def key(self) -> str:
        return str(self.number)


@dataclass(frozen=True, order=True)
class Scope:
    """What one task of a step is about."""

    camera: str = ""
    shelf: int = 0
    name: str = ""

    def __str__(self) -> str:
        return "/".join(str(part) for part in (self.camera, self.shelf, self.name) if part)


@dataclass(frozen=True)
class Result[S]:
    """One finished task of a step. `cut` is None for steps that cover all cuts."""

    step: str
    cut: int | None
    scope: Scope
    fingerprint: str
    object: str
    summary: S
    files: Inventory
    finished_at: str
    uses: list[str] = field(default_factory=list)
    """Other objects that must outlive it."""
    owner: Scope | None = None
    """Of a piece: the task that it is a piece of."""
    part: str | None = None
    """The key of the one file part that it describes; it leaves the views when that does."""
    is_history: bool = False
    """It could not be made again later, so it is journalled."""
    superseded: bool = False
    is_whole: bool = True
    """False if it is damaged, or a piece of it is missing."""

    @property
    def key(self) -> str:
        return f"{self.step}/{self.cut}/{self.owner or ''}/{self.scope}/{self.fingerprint}"


StoredResult = Result[dict[str, Any]]
"""As the ledger holds it. Its step knows the summary's type."""


@dataclass(frozen=True)
class ModelRecord:
    """Listed in the summary of the result whose folder holds the model."""

    model_id: str
    kind: Literal["supervised", "refined", "baseline"]
    architecture: str
    camera: str
    intensity_cut: int
    tasks: list[str]
    data_fingerprint: str
    training_parts: list[str]
    """The content of each labelled file part."""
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
    """The file_id of each observed run that it learnt from. Its ancestors list theirs."""
    object: str = ""
    created_at: str = ""

    def suits(self, cleaning: dict[str, Any] | None) -> bool:
        """A model must not see images that were cleaned otherwise than its training images."""
        return self.cleaning is None or cleaning in (None, self.cleaning)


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
    number: int = 0

    @property
    def key(self) -> str:
        return str(self.number)


@dataclass(frozen=True, kw_only=True)
class Summary:
    """What the engine reads of a task's result. Each step adds the fields that later steps need."""

    shown: dict[str, Any] = field(default_factory=dict)
    """Numbers and text for the UI, by label."""
    checks: dict[str, str | None] = field(default_factory=dict)
    """What is wrong, if anything, by the name of the step's check."""
    notes: list[str] = field(default_factory=list)
    """Sentences for `iact status` on what could not be made."""
    models: list[ModelRecord] = field(default_factory=list)
    decision: Decision | None = None
    """Recorded together with the result."""
    uses: list[str] = field(default_factory=list)
    """Other objects that must outlive the result."""


@dataclass(frozen=True)
class Failure:
    """The last error of a step, until it next succeeds."""

    step: str
    cut: int | None
    error: str

    @property
    def key(self) -> str:
        return f"{self.step}/{self.cut}"


@dataclass(frozen=True)
class Forcing:
    """How often a user has asked for a step to be made again."""

    step: str
    cut: int | None
    count: int

    @property
    def key(self) -> str:
        return f"{self.step}/{self.cut}"


Record = FileRecord | Shelf | Result[Any] | Decision | Failure | Forcing
KINDS: dict[type, str] = {
    FileRecord: "file", Shelf: "shelf", Result: "result", Decision: "decision", Failure: "failure", Forcing: "forcing"
}  # fmt: skip
TYPES: dict[str, Any] = {name: kind for kind, name in KINDS.items()} | {"result": StoredResult}
