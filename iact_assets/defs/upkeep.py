"""What the daemon does for the store when nothing is out of date."""

import time

from iact_assets.pipeline.engine.damage import Damage, heal
from iact_assets.pipeline.engine.housekeeping import tidy
from iact_assets.pipeline.engine.publishing import publish
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.store.layout import Layout

_SHARE_OF_A_CORE = 0.002
_LONGEST_PAUSE_S = 900
_due_s: dict[Layout, float] = {}


def look_after_store(layout: Layout) -> list[Damage]:
    """Keeps the views current. The larger the store, the more rarely it also looks for damage and frees the disk."""
    if time.monotonic() < _due_s.get(layout, 0):
        publish(layout)
        return []
    started_s = time.thread_time()
    damage = heal(Snapshot.take(layout))
    tidy(layout)
    _due_s[layout] = time.monotonic() + min((time.thread_time() - started_s) / _SHARE_OF_A_CORE, _LONGEST_PAUSE_S)
    return damage
