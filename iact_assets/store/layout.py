"""The folders, locks and format version of one analysis."""

import os
import uuid
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

FORMAT_VERSION = 1


class StoreError(Exception):
    """The analysis folder cannot be used as asked. The message is for the user."""


@dataclass(frozen=True)
class Layout:
    root: Path

    @classmethod
    def open(cls, root: Path) -> Layout:
        """Makes the folder on first use, and refuses one from a newer release."""
        layout = cls(root.expanduser().resolve())
        marker = layout.store / "format"
        if marker.exists() and (found := marker.read_text().strip()) != str(FORMAT_VERSION):
            raise StoreError(
                f"{layout.root}: the store has format {found}, and this release reads format {FORMAT_VERSION}. "
                "Upgrade iact-assets to open it; nothing was changed."
            )
        for folder in (layout.inbox, layout.objects, layout.catalogs, layout.cameras, layout.scratch, layout.locks):
            folder.mkdir(parents=True, exist_ok=True)
        if not marker.exists():
            layout.write_text(marker, f"{FORMAT_VERSION}\n")
        return layout

    @property
    def settings_file(self) -> Path:
        return self.root / "iact.toml"

    @property
    def inbox(self) -> Path:
        return self.root / "inbox"

    @property
    def catalog_link(self) -> Path:
        return self.root / "features.duckdb"

    @property
    def dagster(self) -> Path:
        return self.root / "dagster"

    @property
    def store(self) -> Path:
        return self.root / "store"

    @property
    def ledger_file(self) -> Path:
        return self.store / "ledger.sqlite"

    @property
    def objects(self) -> Path:
        return self.store / "objects"

    @property
    def catalogs(self) -> Path:
        return self.store / "catalogs"

    @property
    def cameras(self) -> Path:
        return self.store / "cameras"

    @property
    def scratch(self) -> Path:
        return self.store / "scratch"

    @property
    def locks(self) -> Path:
        return self.store / "locks"

    def new_scratch_path(self) -> Path:
        return self.scratch / f"partial-{uuid.uuid4().hex}"

    def resume_folder(self, key: str) -> Path:
        """Where interrupted work on `key` is kept."""
        return self.scratch / f"resume-{key}"

    def lock(self, name: str) -> BaseFileLock:
        """The system releases it when its process dies. One thread may take it again while holding it."""
        return FileLock(self.locks / f"{name}.lock", is_singleton=True)

    def is_locked(self, name: str) -> bool:
        try:
            with FileLock(self.locks / f"{name}.lock", timeout=0):
                return False
        except Timeout:
            return True

    def stored_path(self, path: Path) -> str:
        """Files inside the folder are recorded relative to it, so that it can be moved."""
        absolute = path.expanduser().absolute()
        # A link in the inbox belongs to the inbox, wherever it leads.
        if ".." in absolute.parts or not absolute.is_relative_to(self.inbox):
            absolute = absolute.parent.resolve() / absolute.name
        return str(absolute.relative_to(self.root) if absolute.is_relative_to(self.root) else absolute)

    def write_text(self, path: Path, text: str) -> None:
        """All of it or nothing."""
        partial = self.new_scratch_path()
        partial.write_text(text)
        flush_to_disk(partial)
        partial.replace(path)


def flush_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
