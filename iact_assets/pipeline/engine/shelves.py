"""The files of one shelf, read from the ledger in full. Plans use the shelf's index instead."""

from collections import Counter
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal

from iact_assets.pipeline.engine.context import Context, FilePart
from iact_assets.science.outcomes import Outcome
from iact_assets.store.duplicates import Shadow, find_duplicates
from iact_assets.store.objects import fingerprint
from iact_assets.store.records import FileRecord, Ingested

READING_VERSION = 2
"""Raise it when the same file and settings would be read otherwise. Files are then read again, and stay in use until
they are. Only those whose images or labels come out differently cause a new training."""

Status = Literal["ok", "pending", "refused", "failed", "withdrawn"]


def recipe_of(record: FileRecord, n_forced: int) -> str:
    return f"{READING_VERSION}{f'.{n_forced}' if n_forced else ''}/{record.stated}"


class Usability:
    """Tells whether what was made of a file suits the present settings."""

    def __init__(self, context: Context) -> None:
        self._settings = context.settings
        self._cleanings: dict[tuple[str, str], dict[str, Any]] = {}

    def is_in_use(self, record: FileRecord) -> bool:
        file = record.ingested
        if file is None or file.is_damaged or record.withdrawn or file.recipe.partition("/")[2] != record.stated:
            return False
        return all(
            part.cleaning in (None, self._cleaning(part.camera, part.camera_name_in_file)) for part in file.parts
        )

    def status_of(self, record: FileRecord) -> tuple[Status, str | None]:
        """The `status` and `error` of the `files` view, from the ledger alone."""
        if record.withdrawn:
            return "withdrawn", None
        if record.refusal and not self.is_in_use(record):
            return "refused", record.refusal
        if record.refusal and record.stamp:  # one that is merely gone is good again once the settings change back
            return "failed", f"{record.refusal}. What was read earlier stays"
        if record.failure:
            return "failed", record.failure
        return "ok" if self.is_in_use(record) else "pending", None

    def _cleaning(self, *names: str) -> dict[str, Any]:
        key = names[0], names[1]
        if key not in self._cleanings:
            self._cleanings[key] = asdict(self._settings.cleaning_for(*key))
        return self._cleanings[key]


@dataclass(frozen=True)
class ShelfContents:
    context: Context
    usability: Usability
    number: int
    records: dict[str, FileRecord]

    @cached_property
    def files(self) -> dict[str, Ingested]:
        """Those in use, by file_id."""
        in_use = filter(self.usability.is_in_use, self.records.values())
        return {record.file_id: record.ingested for record in in_use if record.ingested}

    @cached_property
    def shadows(self) -> dict[str, Shadow]:
        return find_duplicates(self.context.layout, self.files)

    def counts_of(self, file_id: str) -> dict[str, int]:
        """The cut flow of a file in use. An image that another file provides counts as a duplicate only."""
        counts, shadow = Counter(self.files[file_id].counts), self.shadows.get(file_id)
        for _, outcome, n_images, _ in shadow.counts if shadow else ():
            counts[Outcome(outcome).count_column] -= n_images
            counts[Outcome.DUPLICATE.count_column] += n_images
        return {"n_read": counts.total(), **counts}

    @cached_property
    def parts(self) -> list[FilePart]:
        """Of the files in use, in an order that depends on their content only. Some hold no images."""
        found = []
        for file_id, file in self.files.items():
            shadow = self.shadows.get(file_id)
            for part in file.parts:
                lost = [row for row in shadow.counts if row[:2] == [part.number, Outcome.KEPT]] if shadow else []
                key = fingerprint(part.content, lost) if lost else part.content
                n_images = part.n_kept - sum(row[2] for row in lost)
                found.append(FilePart(self.records[file_id], file, part, shadow, n_images, key))
        return sorted(found, key=by_content)

    def parts_of(self, camera: str) -> list[FilePart]:
        return [found for found in self.parts if found.part.camera == camera and found.n_images]

    def observed_parts(self, camera: str, cut: int = 0) -> list[FilePart]:
        return [found for found in self.parts_of(camera) if found.part.brightest_observed_pe >= cut]

    def file_row(self, record: FileRecord) -> dict[str, Any]:
        """Of the `files` view, with the path as it is stored."""
        status, error = self.usability.status_of(record)
        row = {"file_id": record.file_id, "path": record.path, "role": record.role, "status": status, "error": error}
        if (file := self.files.get(record.file_id)) is None:
            return row
        lengths = sorted({(part.camera, part.effective_focal_length_m) for part in file.parts})
        return row | {
            "format": file.info.format,
            "cameras": [camera for camera, _ in lengths],
            "effective_focal_lengths": [length for _, length in lengths],
            "from_our_simulator": file.info.from_our_simulator,
            "n_thrown": sum(production.n_thrown for production in file.info.productions) or None,
            **self.counts_of(record.file_id),
            "n_interpolated": file.info.n_interpolated,
            "notes": " ".join(file.info.notes) or None,
        }


def by_content(found: FilePart) -> tuple[str, str]:
    return found.part.content, found.file_id
