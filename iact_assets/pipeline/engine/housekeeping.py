"""Freeing the disk of results that have been replaced."""

from iact_assets.pipeline.engine.publishing import publish_while_idle
from iact_assets.store.garbage import collect_garbage
from iact_assets.store.layout import Layout


def tidy(layout: Layout) -> None:
    """Does nothing while another process is at work; that one tidies when it ends."""
    with layout.if_idle() as is_idle:
        if is_idle:
            snapshot = publish_while_idle(layout)
            collect_garbage(layout, 3600 * snapshot.settings.automation.keep_replaced_hours)
