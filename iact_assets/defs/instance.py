"""The Dagster instance of an analysis, shared by the UI and the command line."""

import os
import re
import tempfile
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

import dagster as dg

from iact_assets.defs.instance_upgrade import upgraded
from iact_assets.store.layout import Layout, StoreError
from iact_assets.store.objects import fingerprint

_PLAIN_PATH = re.compile(r"[\w ./+,=-]+")
_NO_CAPTURE = {
    "compute_logs": {"module": "dagster.core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}
}


def instance_folder(layout: Layout) -> Path:
    """The analysis has its own, unless IACT_DAGSTER_HOME names one, as a deployment on PostgreSQL does."""
    shared = os.environ.get("IACT_DAGSTER_HOME")
    folder = Path(shared).absolute() if shared else layout.dagster
    settings, usual = folder / "dagster.yaml", files(__package__).joinpath("dagster.yaml").read_text()
    if settings.exists():
        if (text := upgraded(settings, usual)) is not None:
            _write(settings, text)
    elif shared:
        raise StoreError(f"IACT_DAGSTER_HOME is {folder}, which has no dagster.yaml. Copy deploy/dagster.yaml there.")
    else:
        folder.mkdir(exist_ok=True)
        layout.write_text(settings, usual)
    return folder if _PLAIN_PATH.fullmatch(str(folder)) else _plain_link_to(folder)


def open_instance(layout: Layout, captures_output: bool = True) -> dg.DagsterInstance:
    """To copy what a run prints into the history, Dagster starts four processes."""
    with layout.lock("instance"):  # two first uses would both create the tables
        return dg.DagsterInstance.local_temp(str(instance_folder(layout)), None if captures_output else _NO_CAPTURE)


def _write(path: Path, text: str) -> None:
    """All of it or nothing. A shared instance may lie on another disk than the store's scratch folder."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    partial.touch(path.stat().st_mode)
    partial.write_text(text)
    partial.replace(path)


def _plain_link_to(folder: Path) -> Path:
    """Dagster reads its folder's path as a glob pattern and as a URL, so it would miss the settings in `crab[2026]`."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    for links in (cache / "iact-assets-links", Path(tempfile.gettempdir(), f"iact-assets-links-{os.getuid()}")):
        if not _PLAIN_PATH.fullmatch(str(links)):
            continue
        with suppress(OSError):
            links.mkdir(0o700, parents=True, exist_ok=True)
            link, status = links / fingerprint(str(folder)), links.lstat()
            # dagster.yaml can name code to run, so nobody else may be able to point the link elsewhere.
            if status.st_uid == os.getuid() and not status.st_mode & 0o077:
                with suppress(FileExistsError):
                    link.symlink_to(folder)
                if link.readlink() == folder:
                    return link
    raise StoreError(
        f"{folder}: Dagster cannot use this path, and no link to it can be made in {cache}. "
        "Rename the folder, or set XDG_CACHE_HOME to a plainly named folder of your own."
    )
