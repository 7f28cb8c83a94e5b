"""Both kinds of partition follow the analysis folder: its latest files, and the cuts in iact.toml.

Dagster slows down with every partition, so it has only a window on the files. The `files` view has them all.
"""

from collections.abc import Iterable

import dagster as dg

from iact_assets.defs.shown_files import is_usable, latest_files, problem_files
from iact_assets.pipeline.engine.snapshot import Snapshot

FILES, CUTS = "input_files", "intensity_cuts"
_CUTS_FROM_SETTINGS = "intensity_cuts_from_settings"  # tells a cut that left iact.toml from one added in the UI
FILES_IN_WINDOW = 200
input_files = dg.DynamicPartitionsDefinition(name=FILES)
intensity_cuts = dg.DynamicPartitionsDefinition(name=CUTS)


def sync_partitions(instance: dg.DagsterInstance, snapshot: Snapshot, just_read: Iterable[str] = ()) -> None:
    """`just_read` are file_ids to bring into the window."""
    with snapshot.layout.lock("partitions"):
        present, new = instance.get_dynamic_partitions(FILES), dict.fromkeys(just_read)
        keys = [*(key for key in present if key not in new), *new] or latest_files(snapshot)
        usable = [key for key in keys[-2 * FILES_IN_WINDOW :] if is_usable(snapshot, key)]
        _change(instance, FILES, present, [*usable[-FILES_IN_WINDOW:], *problem_files(snapshot)])

        cuts, earlier = _cut_keys(snapshot), instance.get_dynamic_partitions(_CUTS_FROM_SETTINGS)
        present = instance.get_dynamic_partitions(CUTS)
        _change(instance, CUTS, present, [*cuts, *(key for key in present if key not in earlier)])
        _change(instance, _CUTS_FROM_SETTINGS, earlier, cuts)


def fault_of_cut(snapshot: Snapshot, key: str) -> str | None:
    """Why a partition that was added in the UI cannot be made."""
    if key in _cut_keys(snapshot):
        return None
    return (
        f"{key!r} is not one of the intensity_cuts in {snapshot.layout.settings_file}. "
        "Add the cut there, or delete this partition."
    )


def _cut_keys(snapshot: Snapshot) -> list[str]:
    return [str(cut) for cut in snapshot.settings.cuts]


def _change(instance: dg.DagsterInstance, name: str, present: Iterable[str], wanted: list[str]) -> None:
    known = set(present)
    if new := [key for key in dict.fromkeys(wanted) if key not in known]:
        instance.add_dynamic_partitions(name, new)
    for key in known - set(wanted):
        instance.delete_dynamic_partition(name, key)
