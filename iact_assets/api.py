"""An analysis from a notebook: tables, tensors, models and event displays. Nothing here changes it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from iact_assets.pipeline.engine.context import home_path
from iact_assets.pipeline.engine.publishing import catalog_of
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.ingest.images import image_sets
from iact_assets.science.arrays import FloatArray
from iact_assets.science.columns import SPLITS
from iact_assets.science.grids import Layout as GridLayout
from iact_assets.science.grids import square_grid
from iact_assets.science.images import ImageSet
from iact_assets.store.layout import Layout, StoreError
from iact_assets.store.query import query_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from iact_assets.learning.model import Model


def open_home(path: Path | str | None = None) -> Analysis:
    """The analysis in `path`, else in IACT_HOME, else in ./iact_home."""
    root = home_path(path).expanduser()
    if not root.is_dir():
        raise StoreError(f"{root}: there is no analysis there. `iact run --home {root}` makes one.")
    return Analysis(Layout.open(root))


@dataclass(frozen=True)
class Analysis:
    """Each call sees the analysis as it is at that moment."""

    layout: Layout

    def sql(self, query: str, *parameters: object) -> pl.DataFrame:
        """A read-only query; each `?` takes one of the parameters."""
        return pl.DataFrame(query_table(catalog_of(self.layout), query, list(parameters)))

    def features(self, camera: str | None = None, cut: float = 0, split: str | None = None) -> pl.DataFrame:
        """The rows of hillas_features with at least `cut` p.e."""
        _check_split(split)
        query = """FROM hillas_features WHERE hillas_intensity >= $1
            AND ($2 IS NULL OR lower(camera) = lower($2::VARCHAR)) AND ($3 IS NULL OR split = $3::VARCHAR)"""
        return self.sql(query, cut, camera, split)

    def images(
        self, camera: str | None = None, cut: int = 0, split: str | None = None, limit: int | None = None
    ) -> ImageSet:
        """Cleaned images with the pixels around them, sparse and in memory: what `Model.predict` takes."""
        _check_split(split)
        snapshot = Snapshot.take(self.layout)
        pieces, n_images = [], 0
        parts = snapshot.parts_of(_camera_named(snapshot, camera))
        for piece in (p for found in parts if found.part.has_images for p in image_sets(snapshot, found, cut=cut)):
            wanted = np.ones(len(piece), bool) if split is None else piece.columns["split"] == SPLITS.index(split)
            pieces.append(piece.take(np.flatnonzero(wanted)[: None if limit is None else limit - n_images]))
            n_images += len(pieces[-1])
            if n_images == limit:
                break
        if not pieces:
            raise StoreError(f"No image of that camera has {cut} p.e. or more.")
        return ImageSet.concatenate(pieces)

    def tensors(
        self,
        camera: str | None = None,
        cut: int = 0,
        split: str | None = None,
        limit: int | None = None,
        layout: GridLayout = "oblique",
    ) -> tuple[FloatArray, pl.DataFrame]:
        """Cleaned charges in p.e. on the square grid, shape (n, rows, columns), and the features of the same rows."""
        found = self.images(camera, cut, split, limit)
        charge_pe = square_grid(found.camera, layout).to_grid(found.images.dense_charge(found.camera.n_pixels))
        keys = pl.DataFrame({"image_uid": found.columns["image_uid"]})
        features = self.features(found.camera.name, cut, split)
        return charge_pe, keys.join(features, on="image_uid", how="left", maintain_order="left")

    def model(self, model_id: str | None = None, camera: str | None = None, cut: int | None = None) -> Model:
        """The network with that id, or else the champion, by default of the lowest cut."""
        from iact_assets.learning.model import load_model

        snapshot = Snapshot.take(self.layout)
        assumes_source = snapshot.settings.training.source_dependent_energy
        if model_id:
            return load_model(snapshot.folder_of(snapshot.registry.network(model_id)), assumes_source=assumes_source)
        name, cut = _camera_named(snapshot, camera), snapshot.settings.cuts[0] if cut is None else cut
        if (champion := snapshot.registry.champion(name, cut)) is None:
            raise StoreError(f"{name} has no champion above {cut} p.e. `iact status` says what it lacks.")
        return load_model(snapshot.folder_of(champion), assumes_source=assumes_source)

    def plot_event(self, image_uid: int) -> Figure:
        """The cleaned image with its Hillas ellipse, beside the same with the pixels around it."""
        from iact_assets.reports.event_figures import stored_image_figure

        owners = self.sql("SELECT file_id, camera FROM hillas_features WHERE image_uid = ?", int(image_uid)).rows()
        snapshot = Snapshot.take(self.layout)
        records = filter(None, (snapshot.ledger.file(file_id) for file_id, _ in owners))
        for found in (found for record in records for found in snapshot.shelf(record.shelf).parts):
            if (found.file_id, found.part.camera) in owners and found.part.has_images:
                for piece in image_sets(snapshot, found):
                    if len(rows := np.flatnonzero(piece.columns["image_uid"] == image_uid)):
                        return stored_image_figure(piece.take(rows))
        raise StoreError(f"No stored image has the image_uid {image_uid}.")


def _check_split(split: str | None) -> None:
    if split not in (None, *SPLITS):
        raise ValueError(f"split is {split!r}; choose one of {', '.join(SPLITS)}")


def _camera_named(snapshot: Snapshot, name: str | None) -> str:
    matches = [camera for camera in snapshot.cameras if name is None or camera.lower() == name.lower()]
    if len(matches) != 1:
        raise StoreError(f"Give one of the analysis's cameras: {', '.join(snapshot.cameras) or 'it has none yet'}.")
    return matches[0]
