"""Making the SQL views show what the ledger holds.

The newest shelves are listed file by file. Each of the others is packed into volumes once, and then costs a name.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from typing import Any

from iact_assets.pipeline.engine.quality import shelf_qualities
from iact_assets.pipeline.engine.shelf_index import ShelfIndex
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.store.catalog import current_catalog, publish_catalog
from iact_assets.store.event_paths import features_file, pixels_file, shadowed_file
from iact_assets.store.layout import Layout
from iact_assets.store.objects import Entry, derive, derived_folder, fingerprint
from iact_assets.store.records import StoredResult
from iact_assets.store.scans import Source, Table, volume
from iact_assets.store.views import VIEWS

_EVENT_VIEWS = {"hillas_features": features_file, "cleaned_events": pixels_file}
_PIECE_VIEWS = {"predictions": "predictions"}
"""The steps whose pieces hold rows of a view. Other steps gather their rows in the shelf's result."""


def publish(layout: Layout) -> Snapshot:
    """Rebuilds the catalog unless it is up to date. Returns what it shows."""
    with layout.working(), layout.lock("catalog"):
        return publish_while_idle(layout)


def publish_while_idle(layout: Layout) -> Snapshot:
    snapshot = Snapshot.take(layout)
    contents = snapshot.remember("published", lambda: _Contents(snapshot).gather())
    publish_catalog(layout, contents.sources, snapshot.ledger.revision, contents.derived)
    return snapshot


def catalog_of(layout: Layout) -> Path:
    """The current catalog's folder. It is built if the analysis is new, has moved, or is from another release."""
    while (catalog := current_catalog(layout)) is None:
        publish(layout)
    return catalog


def model_rows(snapshot: Snapshot) -> list[dict[str, Any]]:
    """Of the `models` view, without `refined_on`."""
    registry = snapshot.registry
    current = (result for result in snapshot.ledger.results if not result.superseded)
    latest = {model["model_id"] for result in current for model in result.summary.get("models", ())}
    rows = []
    for model in registry.models.values():
        title = registry.title(model.camera, model.intensity_cut)
        is_champion = title.holders[-1:] == [model.model_id] and model.intensity_cut in snapshot.settings.cuts
        rows.append(
            vars(model)
            | {
                "is_champion": is_champion,
                "is_pinned": is_champion and title.is_pinned,
                "is_latest": model.model_id in latest,
                "settings": json.dumps(model.settings),
                "cleaning": json.dumps(model.cleaning),
                "created_at": datetime.fromisoformat(model.created_at),
                "path": str(snapshot.folder_of(model).relative_to(snapshot.layout.root)),
            }
        )
    return rows


@dataclass
class _Contents:
    snapshot: Snapshot
    sources: dict[str, list[Source]] = field(default_factory=lambda: defaultdict(list))
    derived: set[str] = field(default_factory=set)

    def gather(self) -> _Contents:
        snapshot = self.snapshot
        indexes = {index.number: index for index in snapshot.indexes}
        newest = {number % 2: number for number in indexes}.values()
        for index in indexes.values():
            self._add_shelf(index, index.number in newest)
        for camera in snapshot.met_cameras:
            for quality in shelf_qualities(snapshot, camera).values():
                self._add_derived("run_quality", quality.name)
        cuts = {None, *snapshot.settings.cuts}
        for result in snapshot.ledger.results:
            # `models` lists the models of a removed cut too, so their evaluation stays.
            if result.cut in cuts or "evaluation.parquet" in result.files:
                self._add_result(result, indexes.get(result.scope.shelf), result.scope.shelf in newest)
        self._add_registry()
        return self

    def _add_shelf(self, index: ShelfIndex, is_listed: bool) -> None:
        def rows() -> Iterable[dict[str, Any]]:
            shelf = self.snapshot.shelf(index.number)
            return map(shelf.file_row, shelf.records.values())

        self.derived.update([index.name, *index.shadows])
        self._add_rows("files", index.name, rows)
        for view in _EVENT_VIEWS if index.cameras else ():
            self._add_tables(view, index.content, partial(self._event_tables, view, index.number), index, is_listed)

    def _event_tables(self, view: str, number: int) -> list[Table]:
        tables, layout = [], self.snapshot.layout
        for found in self.snapshot.shelf(number).parts:
            if found.n_images:
                path = _EVENT_VIEWS[view](self.snapshot.folder_of(found.file), found.part.number)
                shadowed = shadowed_file(derived_folder(layout, found.shadow.object)) if found.shadow else None
                tables.append(Table(path, found.file.files[path.name], shadowed))
        return tables

    def _add_result(self, result: StoredResult, index: ShelfIndex | None, is_listed: bool) -> None:
        for name in result.files:
            if name.endswith(".parquet") and (view := name.removesuffix(".parquet")) in VIEWS:
                self.sources[view].append(self._table(result, view).source())
        if view := _PIECE_VIEWS.get(result.step, ""):
            shelves = [index] if result.scope.shelf else self.snapshot.indexes  # one from store format 1 spans them all
            key = result.key, result.object, result.is_whole, [shelf and shelf.content for shelf in shelves]
            self._add_tables(view, key, partial(self._piece_tables, view, result, shelves), index, is_listed)

    def _piece_tables(self, view: str, result: StoredResult, shelves: Iterable[ShelfIndex | None]) -> list[Table]:
        parts = (found for index in shelves if index for found in self.snapshot.shelf(index.number).parts)
        in_use = {found.key for found in parts if found.n_images}
        pieces = self.snapshot.ledger.pieces(result.step, result.cut, result.scope)
        return [self._table(piece, view) for piece in pieces if piece.part in in_use and piece.is_whole]

    def _table(self, result: StoredResult, view: str) -> Table:
        return Table(self.snapshot.folder_of(result) / f"{view}.parquet", result.files[f"{view}.parquet"])

    def _add_tables(
        self, view: str, key: object, tables: Callable[[], list[Table]], index: ShelfIndex | None, is_listed: bool
    ) -> None:
        if is_listed:
            self.sources[view] += (table.source() for table in tables())
        else:
            name, sources = volume(self.snapshot.layout, view, key, tables, index.runs if index else None)
            self.derived.add(name)
            self.sources[view] += sources

    def _add_registry(self) -> None:
        snapshot, registry = self.snapshot, self.snapshot.registry
        models = model_rows(snapshot)
        self._add_rows(
            "models",
            [[row[name] for name in ("model_id", "object", "is_champion", "is_pinned", "is_latest")] for row in models],
            lambda: (
                row | {"refined_on": sorted(registry.refined_on(registry.model(row["model_id"])))} for row in models
            ),
        )
        self._add_rows(
            "promotions",
            [(decision.model_id, decision.decided_at) for decision in snapshot.ledger.decisions],
            lambda: (
                asdict(made) | {"intensity_cut": made.cut, "decided_at": datetime.fromisoformat(made.decided_at)}
                for made in snapshot.ledger.decisions
            ),
        )

    def _add_rows(self, view: str, key: object, rows: Callable[[], Iterable[dict[str, Any]]]) -> None:
        def write(folder: Path) -> None:
            from iact_assets.store.tables import write_view_rows

            write_view_rows(folder, view, rows())

        name = f"{view}-{fingerprint(key, _columns_of(view))}"
        derive(self.snapshot.layout, name, type(None), write)
        self._add_derived(view, name)

    def _add_derived(self, view: str, name: str) -> None:
        self.derived.add(name)
        path = derived_folder(self.snapshot.layout, name) / f"{view}.parquet"
        self.sources[view].append(Table(path, Entry(0, "as declared")).source())


@cache
def _columns_of(view: str) -> str:
    return fingerprint(VIEWS[view].columns)
