"""What a task may take to a worker: where the analysis is, its settings, and the file parts that it reads."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from iact_assets.pipeline.settings import Settings
from iact_assets.science.outcomes import Outcome
from iact_assets.store.duplicates import Shadow
from iact_assets.store.layout import Layout
from iact_assets.store.records import FileRecord, Ingested, Part

HOME_VARIABLE = "IACT_HOME"


def home_path(given: Path | str | None = None) -> Path:
    return Path(given or os.environ.get(HOME_VARIABLE) or "iact_home")


class Stored(Protocol):
    @property
    def object(self) -> str: ...


@dataclass(frozen=True)
class Context:
    layout: Layout
    settings: Settings

    def path_of(self, record: FileRecord) -> Path:
        return self.layout.root / record.path

    def folder_of(self, item: Stored) -> Path:
        return self.layout.objects / item.object


@dataclass(frozen=True)
class FilePart:
    """A part with its file. `key` changes exactly when its images do."""

    record: FileRecord
    file: Ingested
    part: Part
    shadow: Shadow | None
    n_images: int
    key: str

    @property
    def file_id(self) -> str:
        return self.record.file_id

    @property
    def inputs(self) -> tuple[str, str, str]:
        """For a task that also reads times, pointing or headers, which a mended reader may change."""
        return self.file_id, self.key, self.file.recipe

    @property
    def brightest_pe(self) -> float:
        return max(self.part.brightest_labelled_pe, self.part.brightest_observed_pe)

    @property
    def is_simulation(self) -> bool:
        return self.part.brightest_labelled_pe >= 0 or bool(self.file.info.productions)

    @property
    def is_only_a_copy(self) -> bool:
        """Other files provide every trigger of its file."""
        n_repeats = self.file.counts[Outcome.DUPLICATE.count_column]
        n_shadowed = sum(row[2] for row in self.shadow.counts if row[1] != Outcome.DUPLICATE) if self.shadow else 0
        return n_shadowed > 0 and n_shadowed + n_repeats == sum(self.file.counts.values())
