"""iact check."""

from typing import Annotated

import typer

from iact_assets.cli.console import HomeOption, exit_with_errors, say
from iact_assets.cli.run import Updater
from iact_assets.pipeline.engine.context import home_path
from iact_assets.pipeline.engine.damage import find_damage, lost_for_good
from iact_assets.pipeline.engine.graph import BY_DAY
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.store.changes import change_ledger
from iact_assets.store.layout import Layout, StoreError
from iact_assets.store.ledger import LostLedgerError, verify_ledger
from iact_assets.store.recovery import describes_a_model, rebuild_ledger, stray_results


def check(
    repair: Annotated[
        bool, typer.Option("--repair", help="Rebuild a lost ledger, and remake what is damaged.")
    ] = False,
    home: HomeOption = None,
) -> None:
    """Verify the ledger and every stored file."""
    from iact_assets.store.cameras import telescope_type

    root = home_path(home).expanduser().resolve()
    if not Layout(root).store.is_dir():
        raise StoreError(f"{root}: there is no analysis there.")
    try:
        verify_ledger(layout := Layout.open(root))
    except LostLedgerError:
        if not repair:
            raise
        rebuild_ledger(layout := Layout(root))
        state = Snapshot.take(layout)
        print(
            f"Rebuilt the ledger, with {len(state.registry.models)} models and {len(state.ledger.decisions)} decisions."
        )
    updater = Updater(layout)
    for camera in Snapshot.take(layout).met_cameras:
        telescope_type(layout, camera)
    with layout.working():
        snapshot = Snapshot.take(layout)
        strays = list(filter(describes_a_model, stray_results(layout, {r.object for r in snapshot.ledger.results})))
    if repair:
        with change_ledger(layout) as change:
            for result in strays:
                change.put(result)
        updater.ingest(is_thorough=True)
        updater.run_jobs(BY_DAY)
        snapshot, strays = updater.finish(), []
    with layout.working():
        problems = [str(damage) for damage in find_damage(snapshot, is_thorough=True)]
    problems += [f"{layout.objects / result.object}: is not in the ledger" for result in strays]
    if problems:
        say("`iact check --repair` mends what can be mended.")
    exit_with_errors([*updater.errors, *problems, *lost_for_good(snapshot)])
    n_files = sum(shelf.n_files for shelf in snapshot.ledger.shelves)
    print(f"The store is whole: {n_files:,} files and {len(snapshot.registry.models)} models.")
