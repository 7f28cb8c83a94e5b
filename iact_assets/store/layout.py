"""The folders, locks and format version of one analysis."""

import fcntl
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import BaseFileLock, FileLock, Timeout

FORMAT_VERSION = 2


class StoreError(Exception):
    """The analysis folder cannot be used as asked. The message is for the user."""


@dataclass(frozen=True)
class Layout:
    root: Path

    @classmethod
    def open(cls, root: Path) -> Layout:
        """Makes the folder on first use, migrates one from an older release, and refuses one from a newer."""
        from iact_assets.store.opening import prepare_store

        layout = cls(root.expanduser().resolve())
        prepare_store(layout)
        return layout

    @cached_property
    def is_read_only(self) -> bool:
        return self.store.exists() and not os.access(self.store, os.W_OK)

    @cached_property
    def workspace(self) -> Path:
        """Holds what can be remade: the store itself or, if that is read-only, a folder that ends with the process."""
        return Path(_stand_in_for(self.root).name) if self.is_read_only else self.store

    @property
    def settings_file(self) -> Path:
        return self.root / "iact.toml"

    @property
    def inbox(self) -> Path:
        return self.root / "inbox"

    @property
    def catalog_link(self) -> Path:
        return (self.workspace if self.is_read_only else self.root) / "features.duckdb"

    @property
    def dagster(self) -> Path:
        return self.root / "dagster"

    @cached_property
    def store(self) -> Path:
        return self.root / "store"

    @property
    def ledger_file(self) -> Path:
        """A read-only store of an older format is migrated in the workspace."""
        migrated = self.workspace / "ledger.sqlite"
        return migrated if self.is_read_only and migrated.exists() else self.store / "ledger.sqlite"

    @property
    def journal_file(self) -> Path:
        return self.workspace / "journal.jsonl"

    @property
    def format_file(self) -> Path:
        return self.store / "format"

    @cached_property
    def derived(self) -> Path:
        return self.workspace / "derived"

    @property
    def damaged(self) -> Path:
        return self.store / "damaged"

    @cached_property
    def objects(self) -> Path:
        return self.store / "objects"

    @property
    def catalogs(self) -> Path:
        return self.workspace / "catalogs"

    @property
    def cameras(self) -> Path:
        return self.store / "cameras"

    @property
    def scratch(self) -> Path:
        return self.workspace / "scratch"

    @property
    def locks(self) -> Path:
        return self.workspace / "locks"

    def new_scratch_path(self) -> Path:
        return self.scratch / f"partial-{uuid.uuid4().hex}"

    def resume_folder(self, key: str) -> Path:
        """Where interrupted work on `key` is kept."""
        return self.scratch / f"resume-{key}"

    def lock(self, name: str) -> BaseFileLock:
        """The system releases it when its process dies. One thread may take it again while holding it."""
        return FileLock(self.locks / f"{name}.lock", is_singleton=True)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Any number of processes may work at once. While one does, no garbage is collected."""
        with (self.locks / "work.lock").open("a+") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
            yield

    @contextmanager
    def if_idle(self) -> Iterator[bool]:
        """Whether nobody is `working`. If so, nobody starts to until the block ends."""
        with (self.locks / "work.lock").open("a+") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                is_idle = False
            else:
                is_idle = True
            yield is_idle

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


@cache
def _stand_in_for(root: Path) -> TemporaryDirectory:
    return TemporaryDirectory(prefix="iact-")


def flush_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
