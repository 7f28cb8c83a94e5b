"""Deleting what nothing uses any more."""

import fcntl
import shutil
import time
from pathlib import Path

from iact_assets.store.catalog import DATABASE, MANIFEST, UNTOUCHED_COPY, current_catalog, read_manifest
from iact_assets.store.layout import Layout

_ABANDONED_AFTER_S = {"partial": 6 * 3600, "resume": 14 * 86400}


def collect_garbage(layout: Layout, in_use: set[str], grace_s: float) -> None:
    """Keeps `in_use`, and whatever a catalog needs while it is current, open, or recently replaced.

    The caller makes sure that no step is running.
    """
    kept, current = set(in_use), current_catalog(layout)
    for folder in layout.catalogs.iterdir():
        if folder == current or _age_s(folder / MANIFEST) < grace_s or _is_open(folder):
            kept.update(read_manifest(folder)["objects"])
        elif not was_edited(folder):
            _delete(layout, folder)
    for folder in layout.objects.iterdir():
        if folder.name not in kept and _age_s(folder) >= grace_s:
            _delete(layout, folder)
    for path in layout.scratch.iterdir():
        if _age_s(path) > _ABANDONED_AFTER_S[path.name.partition("-")[0]]:
            _delete(layout, path)


def was_edited(catalog: Path) -> bool:
    """Whether a client saved something of its own in it."""
    edited, untouched = (catalog / DATABASE).stat(), (catalog / UNTOUCHED_COPY).stat()
    return edited.st_mtime > untouched.st_mtime + 1 or edited.st_size != untouched.st_size or any(catalog.glob("*.wal"))


def _is_open(catalog: Path) -> bool:
    """DuckDB holds a POSIX lock on each file that it has open."""
    try:
        for name in (DATABASE, UNTOUCHED_COPY):
            with (catalog / name).open("r+b") as stream:
                fcntl.lockf(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError, PermissionError:
        return True
    return False


def _age_s(path: Path) -> float:
    try:
        return time.time() - path.lstat().st_mtime
    except FileNotFoundError:
        return 0


def _delete(layout: Layout, path: Path) -> None:
    """Moved first, so that an interruption leaves nothing half-deleted under its real name."""
    doomed = path.rename(layout.new_scratch_path())
    if doomed.is_dir() and not doomed.is_symlink():
        shutil.rmtree(doomed)
    else:
        doomed.unlink()
