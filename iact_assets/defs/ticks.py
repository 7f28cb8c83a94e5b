"""What sensor ticks have in common: they cost next to nothing while nothing happens, and failed ones are told."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dagster as dg

from iact_assets.defs.resources import activity_file
from iact_assets.pipeline.engine.graph import TICKING
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.ingest.finding import stamp_of
from iact_assets.store.changes import change_ledger
from iact_assets.store.layout import Layout
from iact_assets.store.records import Failure

LONGEST_REST_S = 120
_ONE_AT_A_TIME = threading.Lock()  # Dagster gives each tick a thread, and they share a snapshot


@dataclass(frozen=True)
class Idle:
    """An answer that holds until the ledger, the settings or what the sensor watches change, or a run starts."""

    reason: str


@dataclass(frozen=True)
class _Rest:
    reason: str
    seen: object
    until_s: float


type Answer = list[dg.RunRequest] | dg.SkipReason
_rests: dict[tuple[Layout, str], _Rest] = {}


def tick(
    context: dg.SensorEvaluationContext,
    layout: Layout,
    decide: Callable[[dg.DagsterInstance, Layout], Answer | Idle],
    watched: Callable[[Snapshot], object] = lambda snapshot: None,
) -> Answer:
    """Repeats an idle answer for a while, since each question to Dagster's database costs more than all of ours."""
    name = context.sensor_name
    with _ONE_AT_A_TIME:
        rest = _rests.pop((layout, name), None)  # so that a tick that fails ends it
        if rest and time.monotonic() < rest.until_s and rest.seen == _look(layout, watched):
            _rests[layout, name] = rest
            return dg.SkipReason(rest.reason)
        failed = _tell_of_failed_ticks(context.instance, layout)
        seen, answer = _look(layout, watched), decide(context.instance, layout)
        if not isinstance(answer, Idle):
            return answer
        if name not in failed:  # or else the next tick has to take that back
            _rests[layout, name] = _Rest(answer.reason, seen, time.monotonic() + LONGEST_REST_S)
        return dg.SkipReason(answer.reason)


def _look(layout: Layout, watched: Callable[[Snapshot], object]) -> object:
    snapshot = Snapshot.take(layout)
    return snapshot.ledger.token, snapshot.settings, stamp_of(activity_file(layout)), watched(snapshot)


def _tell_of_failed_ticks(instance: dg.DagsterInstance, layout: Layout) -> list[str]:
    """Copies them to the ledger, and returns their names. Only Dagster knows of those that failed in its own code."""
    ticks = [
        found
        for state in instance.all_instigator_state()
        if state.is_running
        for found in instance.get_ticks(state.instigator_origin_id, state.selector_id, limit=2)
        if found.status.name != "STARTED"
    ]
    latest = {found.instigator_name: found for found in sorted(ticks, key=lambda found: found.timestamp)}
    causes = {name: _cause(found.error) for name, found in latest.items() if found.status.name == "FAILURE"}
    with change_ledger(layout) as change:
        for name in TICKING:
            (change.put if name in causes else change.remove)(Failure(name, None, causes.get(name, "")))
    return list(causes)


def _cause(error: Any) -> str:
    while error is not None and error.cause is not None:
        error = error.cause
    return " ".join(error.message.split()) if error else "Dagster gives no cause"
