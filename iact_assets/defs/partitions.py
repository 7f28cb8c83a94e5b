"""Both kinds of partition follow the analysis folder: its files, and the cuts in iact.toml."""

import dagster as dg

from iact_assets.pipeline.engine.snapshot import Snapshot

FILES, CUTS = "input_files", "intensity_cuts"
input_files = dg.DynamicPartitionsDefinition(name=FILES)
intensity_cuts = dg.DynamicPartitionsDefinition(name=CUTS)


def sync_partitions(instance: dg.DagsterInstance, snapshot: Snapshot) -> None:
    wanted = {
        FILES: [record.file_id for record in snapshot.ledger.files.values() if not record.withdrawn],
        CUTS: [str(cut) for cut in snapshot.settings.cuts],
    }
    with snapshot.layout.lock("partitions"):
        for name, keys in wanted.items():
            present = set(instance.get_dynamic_partitions(name))
            if new := [key for key in keys if key not in present]:
                instance.add_dynamic_partitions(name, new)
            # A file that this snapshot does not know was registered after it, not withdrawn.
            for key in present - set(keys):
                if name == CUTS or key in snapshot.ledger.files:
                    instance.delete_dynamic_partition(name, key)


def file_range_tags(instance: dg.DagsterInstance, file_ids: list[str]) -> dict[str, str]:
    """Selects the shortest range of partitions that holds them all, so that one run takes any number of files."""
    wanted = set(file_ids)
    keys = [key for key in instance.get_dynamic_partitions(FILES) if key in wanted]
    return {"dagster/asset_partition_range_start": keys[0], "dagster/asset_partition_range_end": keys[-1]}
