"""From store format 1 to 2. Only the ledger is rewritten: no object is changed, and no input file is needed."""

import json
import shutil
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec

from iact_assets.store.layout import Layout, flush_to_disk
from iact_assets.store.ledger import LostLedgerError, connect
from iact_assets.store.objects import inventory_of
from iact_assets.store.opening import install_ledger
from iact_assets.store.records import Decision, Failure, FileRecord, Record, Result, Scope, StoredResult

OLD_LEDGER = "ledger-format-1.sqlite"
_HISTORY = (
    *("cnn_checkpoint", "hillas_baseline", "evaluation", "champion", "taiga_reproduction", "cta_reproduction"),
    *("pseudo_labels", "refined_checkpoint", "refined_evaluation", "refined_champion"),
)
_OUT_OF_DATE = "format 1"


def migrate_from_format_1(layout: Layout) -> None:
    """Can be repeated after a kill at any point. It waits for steps of the old release that are still running."""
    with layout.lock("ingest"), layout.lock("steps"), connect(layout) as connection:
        if connection.execute("SELECT 1 FROM sqlite_schema WHERE name = 'state'").fetchone():
            return
        has_objects, bodies = any(layout.objects.glob("[!.]*")), defaultdict(list)
        if has_objects or connection.execute("SELECT 1 FROM sqlite_schema").fetchone():
            for kind, body in connection.execute("SELECT kind, body FROM records ORDER BY rowid"):
                bodies[kind].append(json.loads(body))
        if has_objects and not bodies:
            raise LostLedgerError(layout, "it has no rows")
        kept = shutil.copyfile(layout.ledger_file, layout.new_scratch_path())
        flush_to_disk(kept)
        kept.replace(layout.workspace / OLD_LEDGER)
        install_ledger(layout, _records(layout, bodies))


def _records(layout: Layout, bodies: dict[str, list[dict[str, Any]]]) -> Iterator[Record]:
    for body in bodies["file"]:
        record = msgspec.convert(body, FileRecord)
        if file := record.ingested:
            files, size = inventory_of(layout.objects / file.object), (record.stamp or [0])[0]
            record = replace(record, ingested=replace(file, files=files, size=size))
        yield record
    for body in bodies["result"]:
        yield from _results(layout, body)
    for number, body in enumerate(bodies["decision"]):
        yield Decision(**body, number=number)
    yield from (Failure(**body) for body in bodies["failure"])


def _results(layout: Layout, body: dict[str, Any]) -> Iterator[StoredResult]:
    """What format 2 arranges by shelf stays in the views as it is, until the next run has made it again."""
    step, (camera, _, name), summary = body["step"], body["scope"].partition("/"), body["summary"]
    is_named = body["cut"] is None or (step == "latent_space" and summary["model_id"] == camera)
    result: StoredResult = replace(
        Result(**body),
        scope=Scope(name=camera) if is_named else Scope(camera, name=name),
        files=inventory_of(layout.objects / body["object"]),
        uses=[] if body["superseded"] else summary.get("uses", []),
        is_history=step in _HISTORY,
    )
    stand_in = replace(result, scope=Scope(camera), fingerprint=_OUT_OF_DATE, summary={}, files={}, part=None)
    if step == "predictions":
        yield from (stand_in, replace(result, owner=stand_in.scope))
    elif step == "source_detection":
        rows = {name: result.files.pop(name) for name in ["source_detection.parquet"] if name in result.files}
        yield from (replace(stand_in, step="run_counts", files=rows), replace(stand_in, files=result.files))
    else:
        yield stand_in if step == "dl3" else result
