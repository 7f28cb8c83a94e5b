"""A second record of what the objects cannot tell: where files are, what was withdrawn, and each decision.

It is only appended to, one line for each change, and is read only to rebuild a lost ledger.
"""

import json
import os
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec

from iact_assets.store.layout import Layout
from iact_assets.store.objects import to_json
from iact_assets.store.records import Decision, FileRecord, Forcing, Record, Result

Entry = tuple[str, str, dict[str, Any] | None]
"""Kind, key and `lasting_part`, which is None for a record that was removed."""


def lasting_part(record: Record | None) -> dict[str, Any] | None:
    """Without what its object holds. None for a record that the next run would make again."""
    lasting: Any = None
    if isinstance(record, FileRecord):
        place = {
            name: getattr(record, name)
            for name in ("file_id", "path", "particle", "role", "withdrawn", "stamp", "others")
        }
        lasting = place | {"refusal": record.refusal, "object": record.ingested and record.ingested.object}
    elif isinstance(record, Result) and record.is_history:
        lasting = replace(record, summary={}, files={})
    elif isinstance(record, Decision | Forcing):
        lasting = record
    values: dict[str, Any] | None = msgspec.to_builtins(lasting)
    return values


def exists(layout: Layout) -> bool:
    return layout.journal_file.exists() and layout.journal_file.stat().st_size > 0


def append(layout: Layout, revision: int, entries: list[Entry]) -> None:
    """Before the ledger commits, so that it never lacks what the ledger has."""
    if entries:
        with layout.journal_file.open("a") as stream:
            stream.write(f"\n{to_json([revision, entries])}")  # a line cut short by a full disk spoils no other
            stream.flush()
            os.fsync(stream.fileno())


def replay(layout: Layout) -> dict[tuple[str, str], dict[str, Any]]:
    """The lasting part of each record by kind and key, in the order they were first made."""
    changes: list[tuple[int, list[Entry]]] = []
    with suppress(FileNotFoundError), layout.journal_file.open("rb") as stream:
        for line in stream:
            with suppress(ValueError, TypeError):
                revision, entries = json.loads(line)
                # A revision comes again after a change that did not commit, or once a backup has been restored.
                while changes and changes[-1][0] >= revision:
                    changes.pop()
                changes.append((revision, entries))
    records: dict[tuple[str, str], dict[str, Any]] = {}
    for kind, key, values in (entry for _, entries in changes for entry in entries):
        if values is None:
            records.pop((kind, key), None)
        else:
            records[kind, key] = values
    return records
