"""Freeing the disk of results that nothing refers to any more."""

from filelock import Timeout

from iact_assets.pipeline.engine.publishing import publish
from iact_assets.pipeline.engine.step import STEP_LOCK
from iact_assets.pipeline.ingest.reading import INGEST_LOCK
from iact_assets.store.garbage import collect_garbage
from iact_assets.store.layout import Layout


def tidy(layout: Layout) -> None:
    """Does nothing while another process is at work; that one tidies when it ends."""
    try:
        with layout.lock(INGEST_LOCK).acquire(0), layout.lock(STEP_LOCK).acquire(0), layout.lock("catalog"):
            snapshot = publish(layout)
            # Withdrawn and outdated files keep their objects: the input may be gone when they are wanted back.
            in_use = {r.ingested.object for r in snapshot.ledger.files.values() if r.ingested}
            in_use.update(snapshot.duplicates[1])
            for result in snapshot.ledger.results:
                in_use.update([result.object], () if result.superseded else result.summary.get("uses", ()))
            collect_garbage(layout, in_use, 3600 * snapshot.settings.automation.keep_replaced_hours)
    except Timeout:
        pass
