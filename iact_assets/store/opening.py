"""Getting an analysis folder ready for use."""

from collections.abc import Iterable

from iact_assets.store.changes import change_ledger
from iact_assets.store.layout import FORMAT_VERSION, Layout, StoreError, flush_to_disk
from iact_assets.store.ledger import create_ledger
from iact_assets.store.records import Record


def prepare_store(layout: Layout) -> None:
    is_current = stored_format(layout) == FORMAT_VERSION
    make_folders(layout)
    if is_current or layout.ledger_file.parent != layout.store:
        return
    with layout.lock("format"):
        if stored_format(layout) == FORMAT_VERSION:
            return
        if layout.ledger_file.exists() or any(layout.objects.glob("[!.]*")):
            from iact_assets.store.migration import migrate_from_format_1

            migrate_from_format_1(layout)
        else:
            install_ledger(layout, [])
        mark_format(layout)


def stored_format(layout: Layout) -> int | None:
    """None for a new store. Refuses one from a newer release."""
    if not (found := layout.format_file.exists() and layout.format_file.read_text().strip()):
        return None
    if found not in map(str, range(1, FORMAT_VERSION + 1)):
        raise StoreError(
            f"{layout.root}: the store has format {found}, and this release reads up to format {FORMAT_VERSION}. "
            "Upgrade iact-assets to open it; nothing was changed."
        )
    return int(found)


def mark_format(layout: Layout) -> None:
    if not layout.is_read_only:
        layout.write_text(layout.format_file, f"{FORMAT_VERSION}\n")


def make_folders(layout: Layout) -> None:
    own = () if layout.is_read_only else (layout.inbox, layout.objects, layout.cameras)
    for folder in (*own, layout.catalogs, layout.derived, layout.scratch, layout.locks):
        folder.mkdir(parents=True, exist_ok=True)


def install_ledger(layout: Layout, records: Iterable[Record]) -> None:
    """Replaces the ledger with one of just these records, whole or not at all."""
    partial, ledger = layout.new_scratch_path(), layout.workspace / layout.ledger_file.name
    create_ledger(partial)
    with change_ledger(layout, partial) as change:
        for record in records:
            change.put(record)
    flush_to_disk(partial)
    ledger.with_name(f"{ledger.name}-journal").unlink(missing_ok=True)  # SQLite would roll it into the new file
    partial.replace(ledger)
    flush_to_disk(ledger.parent)
