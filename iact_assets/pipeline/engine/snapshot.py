"""One consistent view of an analysis: its settings, and what the ledger holds."""

import os
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from iact_assets.pipeline.engine.registry import Registry
from iact_assets.pipeline.settings import Settings, load_settings
from iact_assets.science.outcomes import Outcome
from iact_assets.store.duplicates import Shadow, find_duplicates
from iact_assets.store.layout import Layout
from iact_assets.store.ledger import LedgerState, read_ledger
from iact_assets.store.objects import fingerprint
from iact_assets.store.records import FileRecord, Ingested, Part, Result

HOME_VARIABLE = "IACT_HOME"
PROCESSING_VERSION = 1
"""Raise it when the same file and settings would give other features."""


def home_path(given: Path | str | None = None) -> Path:
    return Path(given or os.environ.get(HOME_VARIABLE) or "iact_home")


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


@dataclass(frozen=True)
class Snapshot:
    """Cheap to take, and never updated: take another to see later changes."""

    layout: Layout
    settings: Settings
    ledger: LedgerState

    @classmethod
    def take(cls, layout: Layout) -> Snapshot:
        return cls(layout, load_settings(layout.settings_file), read_ledger(layout))

    def path_of(self, record: FileRecord) -> Path:
        return self.layout.root / record.path

    def folder_of(self, item: Any) -> Path:
        """The object folder of a Result, ModelRecord or Ingested."""
        return self.layout.objects / str(item.object)

    @cached_property
    def files(self) -> dict[str, Ingested]:
        """The files in use, by file_id: ingested under the present settings, and not withdrawn."""
        cleanings: dict[tuple[str, str], dict[str, Any]] = {}

        def is_current(part: Part) -> bool:
            names = (part.camera, part.camera_name_in_file)
            if names not in cleanings:
                cleanings[names] = asdict(self.settings.cleaning_for(*names))
            return part.cleaning in (None, cleanings[names])

        return {
            record.file_id: record.ingested
            for record in self.ledger.files.values()
            if record.ingested
            and not record.withdrawn
            and record.ingested.recipe == recipe_of(record)
            and all(map(is_current, record.ingested.parts))
        }

    @cached_property
    def duplicates(self) -> tuple[dict[str, Shadow], list[str]]:
        return find_duplicates(self.layout, self.files)

    def counts_of(self, file_id: str) -> dict[str, int]:
        """The cut flow of a file in use. An image that another file provides counts as a duplicate only."""
        counts = Counter(self.files[file_id].counts)
        shadow = self.duplicates[0].get(file_id)
        for _, outcome, n_images, _ in shadow.counts if shadow else ():
            counts[Outcome(outcome).count_column] -= n_images
            counts[Outcome.DUPLICATE.count_column] += n_images
        return {"n_read": counts.total(), **counts}

    @cached_property
    def parts(self) -> list[FilePart]:
        """Of the files in use, in an order that depends on their content only. Some hold no images."""
        found = []
        for file_id, file in self.files.items():
            shadow = self.duplicates[0].get(file_id)
            for part in file.parts:
                lost = [row for row in shadow.counts if row[:2] == [part.number, Outcome.KEPT]] if shadow else []
                key = fingerprint(part.content, lost) if lost else part.content
                n_images = part.n_kept - sum(row[2] for row in lost)
                found.append(FilePart(self.ledger.files[file_id], file, part, shadow, n_images, key))
        return sorted(found, key=lambda found_part: (found_part.part.content, found_part.file_id))

    @cached_property
    def cameras(self) -> list[str]:
        """The telescope types that have images."""
        return sorted({found.part.camera for found in self.parts if found.n_images})

    def parts_of(self, camera: str) -> list[FilePart]:
        return [found for found in self.parts if found.part.camera == camera and found.n_images]

    def labelled_parts(self, camera: str, cut: int = 0) -> list[FilePart]:
        return [found for found in self.parts_of(camera) if found.part.brightest_labelled_pe >= cut]

    def observed_parts(self, camera: str, cut: int = 0) -> list[FilePart]:
        return [found for found in self.parts_of(camera) if found.part.brightest_observed_pe >= cut]

    def results(self, step: str, cut: int | None) -> dict[str, Result]:
        """The latest results of a step, by scope. They may be out of date."""
        return self._latest_results.get((step, cut), {})

    @cached_property
    def _latest_results(self) -> dict[tuple[str, int | None], dict[str, Result]]:
        grouped: dict[tuple[str, int | None], dict[str, Result]] = defaultdict(dict)
        for result in self.ledger.results:
            if not result.superseded:
                grouped[result.step, result.cut][result.scope] = result
        return grouped

    @cached_property
    def registry(self) -> Registry:
        return Registry.from_ledger(self.ledger)


def recipe_of(record: FileRecord) -> str:
    return f"{PROCESSING_VERSION}/{record.particle}"
