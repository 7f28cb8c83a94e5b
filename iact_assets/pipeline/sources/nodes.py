"""The nodes of the grid of conditions. Each is made when a run first asks for it, and is then shared by all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from iact_assets.analysis.errors import MissingInputError
from iact_assets.analysis.grid import Group, Node
from iact_assets.analysis.light import TRIAL_STEPS, SimulatedRates
from iact_assets.analysis.run_response import NodeGammas
from iact_assets.pipeline.engine.context import Context, FilePart
from iact_assets.pipeline.ingest.identity import intact_location
from iact_assets.pipeline.ingest.images import camera_of, image_sets, in_type_order, raw_batches
from iact_assets.pipeline.models.predictions import loaded
from iact_assets.pipeline.sources.library import Library
from iact_assets.pipeline.sources.node_images import (
    RATE_COLUMNS,
    matched_images,
    missing_shares,
    scored_gammas,
    simulated_rates,
)
from iact_assets.readers.errors import BadFileError
from iact_assets.science.arrays import BoolArray, Columns, concatenate_rows
from iact_assets.science.columns import GAMMA, TRAIN
from iact_assets.science.events import EventBatch
from iact_assets.science.images import ImageSet
from iact_assets.science.processing import with_keys
from iact_assets.store.duplicates import shadowed_uids
from iact_assets.store.objects import fingerprint, make_object
from iact_assets.store.records import ModelRecord

_VERSION = 2
"""Raise it, with those of the steps that use nodes, when one would come out otherwise."""
_GAMMAS_FILE = "gammas.npz"
_WITHDRAWN = "a simulation of its pinned bundle has been withdrawn; unpin the champion"


@dataclass
class Nodes:
    """Its methods raise MissingInputError. `used` collects the objects they drew on, and `gone` missing files."""

    context: Context
    library: Library
    parts: list[FilePart]
    wobble_offset_deg: float
    gone: list[str] = field(default_factory=list)
    used: list[str] = field(default_factory=list)

    def rates(self, node: Node) -> SimulatedRates:
        def measure(folder: Path) -> SimulatedRates:
            clear, dim = self._rate_columns(node), replace(node, light_step=TRIAL_STEPS)
            try:
                dimmed = self._rate_columns(dim)
            except MissingInputError:  # this leaves out what cleaning takes from a dimmer image
                dimmed = clear | {"hillas_intensity": clear["hillas_intensity"] * dim.light}
            members = self.library.members[node.group.key]
            return simulated_rates(clear, dimmed, members.productions, members.share, self.wobble_offset_deg)

        return self._made(f"rates-{fingerprint(_VERSION, node, self.wobble_offset_deg)}", SimulatedRates, measure)

    def missing_shares(self, node: Node) -> list[float]:
        def measure(folder: Path) -> list[float]:
            return missing_shares(self._rate_columns(node), self.library.members[node.group.key].productions)

        return self._made(f"misses-{fingerprint(_VERSION, node)}", list[float], measure)

    def gammas(self, node: Node, champion: ModelRecord) -> NodeGammas:
        def score(folder: Path) -> None:
            model, members = loaded(self.context.folder_of(champion), False), self.library.members[node.group.key]
            images = self._images(node, model.halo_rings)
            gammas = scored_gammas(images, model, champion.intensity_cut, members.productions, members.share)
            gammas.write(folder / _GAMMAS_FILE)

        self._made(name := gammas_name(node, champion), type(None), score)
        return _read_gammas(self.context.layout.objects / name / _GAMMAS_FILE)

    def _made[T](self, name: str, kind: type[T], make: Callable[[Path], T]) -> T:
        made = make_object(self.context.layout, name, kind, make)
        self.used.append(name)
        return made

    def _rate_columns(self, node: Node) -> Columns:
        chunks = [{name: images.columns[name] for name in RATE_COLUMNS} for images in self._images(node, 0)]
        if not any(len(chunk["shower_uid"]) for chunk in chunks):
            raise MissingInputError("no simulated shower survives under the run's conditions")
        return concatenate_rows(chunks)

    @cached_property
    def _by_key(self) -> dict[str, FilePart]:
        return {found.key: found for found in self.parts}

    def _images(self, node: Node, halo_rings: int) -> Iterator[ImageSet]:
        for key in self.library.members[node.group.key].obs_ids:
            if (found := self._by_key.get(key)) is None:
                raise MissingInputError(_WITHDRAWN)
            try:
                if node.is_as_simulated:
                    for images in image_sets(self.context, found, halo_rings):
                        yield images.take(np.flatnonzero(self._is_drawn(images.columns, node.group, found)))
                else:
                    yield from self._matched(found, node, halo_rings)
            except BadFileError:
                if intact_location(self.context.layout, found.record):
                    raise  # the fault may pass, so it must not become a run's reason
                self.gone.append(found.file_id)
                raise MissingInputError(f"its sky cannot be matched until {found.record.path} is back") from None

    def _matched(self, found: FilePart, node: Node, halo_rings: int) -> Iterator[ImageSet]:
        if node.noise_pe is None:
            raise MissingInputError("the simulations came without noise pixels, and cannot be matched to the run")
        camera, layout = camera_of(self.context, found.part.camera), self.context.layout
        cleaning = self.context.settings.cleaning_for(camera.name, found.part.camera_name_in_file)
        shadowed = shadowed_uids(layout, found.file_id, found.shadow) if found.shadow else np.empty(0, np.int64)
        orders = {}

        def batches() -> Iterator[EventBatch]:
            for batch, orders[batch.camera] in raw_batches(self.context, found):
                batch = with_keys(batch)
                columns = batch.event_columns() | batch.columns
                yield batch.take(self._is_drawn(columns, node.group, found) & ~np.isin(columns["image_uid"], shadowed))

        for images in matched_images(batches(), node, cleaning, halo_rings):
            yield in_type_order(images, camera, orders[images.camera])

    def _is_drawn(self, columns: Columns, group: Group, found: FilePart) -> BoolArray:
        members = self.library.members[group.key]
        # The last two digits of the key decide the split.
        is_drawn = columns["shower_uid"] // 100 % 100 < round(100 * members.share)
        is_drawn &= (columns["true_shower_primary_id"] == group.primary_id) & (columns["true_energy"] > 0)
        if obs_ids := members.obs_ids[found.key]:
            is_drawn &= np.isin(columns["obs_id"], obs_ids)
        return is_drawn & (columns["split"] != TRAIN) if group.primary_id == GAMMA else is_drawn


def gammas_name(node: Node, champion: ModelRecord) -> str:
    return f"gammas-{fingerprint(_VERSION, node, champion.model_id)}"


@lru_cache(maxsize=16)
def _read_gammas(path: Path) -> NodeGammas:
    return NodeGammas.read(path)
