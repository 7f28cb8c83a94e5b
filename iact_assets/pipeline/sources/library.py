"""A telescope type's simulations, grouped by primary and pointing, and the files behind each group."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import median
from typing import NamedTuple

import numpy as np

from iact_assets.analysis.grid import Group
from iact_assets.analysis.observations import Simulations
from iact_assets.analysis.thrown import is_diffuse, true_offset_deg, usable_productions
from iact_assets.pipeline.engine.context import Context, FilePart
from iact_assets.pipeline.engine.shelf_index import summed_bins
from iact_assets.pipeline.ingest.images import feature_columns
from iact_assets.pipeline.sources.productions import Thrown, thrown_productions
from iact_assets.science.columns import GAMMA, PROTON, TRAIN
from iact_assets.science.file_facts import Production, RunSummary
from iact_assets.science.identity import split_of
from iact_assets.store.layout import Layout
from iact_assets.store.objects import SUMMARY, fingerprint, from_json, make_object

_HELD_OUT_SHARES = {None: float(np.mean(split_of(np.arange(100)) != TRAIN)), "train": 0.0, "test": 1.0}
_QUIET_FACTOR = 1.1
_MOST_IMAGES = 150_000
"""In a group. They give a flux to 1%."""


@dataclass(frozen=True)
class Members:
    """The thrown counts are those of the showers that a group draws on: of gammas, the held-out ones."""

    productions: list[Production]
    obs_ids: dict[str, list[int]]
    """By the key of each file part. Empty for all of its images."""
    share: float
    """Of those showers; a larger production is not used whole."""


@dataclass(frozen=True)
class Library:
    simulations: Simulations
    members: dict[str, Members]
    """By the key of each group."""
    shapes: dict[str, list[int]]
    """Of the simulated hadrons, as in a RunSummary."""


@dataclass(frozen=True)
class SimulationFiles:
    """`name` is that of the object that holds their library."""

    name: str
    parts: list[FilePart]
    untriggered: list[Production]

    def library(self, context: Context) -> Library:
        return make_object(context.layout, self.name, Library, lambda _: _library_of(context, self))


class _Setup(NamedTuple):
    primary_id: int
    zenith_deg: float
    azimuth_deg: float
    offset_deg: float | None
    """None if it is diffuse."""


class _Entry(NamedTuple):
    number: int
    found: FilePart


@lru_cache(maxsize=4)
def stored_library(layout: Layout, name: str) -> Library:
    return from_json((layout.objects / name / SUMMARY).read_bytes(), Library)


def noise_of(summary: RunSummary) -> float | None:
    """A file that an earlier release read, and that has gone since, has only the rougher figure."""
    if "dark_level" not in summary:
        return summary["pedestal_noise_pe"]
    return summary["dark_level"][1] if summary["dark_level"] else None


def _library_of(context: Context, files: SimulationFiles) -> Library:
    thrown, numbers = thrown_productions(context, files.parts, files.untriggered)
    shares = [_HELD_OUT_SHARES[own.role] if own.production.primary_id == GAMMA else 1.0 for own in thrown]
    drawn = [
        replace(own.production, n_thrown=round(own.production.n_thrown * share))
        for own, share in zip(thrown, shares, strict=True)
    ]
    usable = {*usable_productions(drawn, GAMMA), *usable_productions(drawn, PROTON)}
    entries = defaultdict[_Setup, list[_Entry]](list)
    for found in files.parts:
        own = [number for number in numbers.get(found.file_id, {}).values() if number in usable]
        offsets = {} if all(is_diffuse(drawn[number]) for number in own) else _offsets_deg(context, found)
        for number in own if found.n_images else ():
            offset_deg = offsets.get(drawn[number].obs_id if len(found.file.info.productions) > 1 else None)
            if setup := _setup_of(thrown[number], offset_deg):
                entries[setup].append(_Entry(number, found))
    imageless = usable - {entry.number for own in entries.values() for entry in own}

    groups, members = [], {}
    for setup, listed in sorted(entries.items(), key=lambda item: repr(item[0])):
        chosen, noise_pe = _quietest(listed)
        productions = [drawn[number] for number in sorted({entry.number for entry in chosen})]
        kinds = {replace(production, obs_id=0, n_thrown=0) for production in productions}
        productions += [drawn[n] for n in sorted(imageless) if replace(drawn[n], obs_id=0, n_thrown=0) in kinds]
        obs_ids, n_images = defaultdict[str, list[int]](list), 0.0
        for number, found in chosen:
            n_in_file = len(found.file.info.productions)
            obs_ids[found.key] += [drawn[number].obs_id] * (n_in_file > 1)
            n_images += found.n_images * shares[number] / n_in_file
        own_members = Members(productions, dict(obs_ids), min(round(_MOST_IMAGES / n_images + 0.005, 2), 1.0))
        groups.append(_group(setup, own_members, noise_pe, round(n_images)))
        members[groups[-1].key] = own_members
    labelled = [found.part.statistics for found in files.parts]
    is_ours = any(found.file.info.from_our_simulator for found in files.parts)
    return Library(
        Simulations(tuple(groups), is_ours, next((found.part.camera for found in files.parts), "")),
        members,
        {name: summed_bins(summary[name] for summary in labelled) for name in ("hillas_width", "hillas_length")},
    )


def _offsets_deg(context: Context, found: FilePart) -> dict[int | None, float]:
    """Of a point source, by obs_id, and under None that of the first image."""
    offsets: dict[int | None, float] = {}
    for columns in feature_columns(context, found, ["obs_id", "true_fov_lon", "true_fov_lat"]):
        offset_deg = true_offset_deg(columns)
        known = np.flatnonzero(np.isfinite(offset_deg))
        for row in known[np.unique(columns["obs_id"][known], return_index=True)[1]]:
            for key in (None, int(columns["obs_id"][row])):
                offsets.setdefault(key, float(offset_deg[row]))
    return offsets


def _setup_of(thrown: Thrown, offset_deg: float | None) -> _Setup | None:
    production = thrown.production
    if thrown.zenith_deg is None or (offset_deg is None and not is_diffuse(production)):
        return None
    rounded_deg = None if offset_deg is None or is_diffuse(production) else round(offset_deg * 20) / 20
    azimuth_deg = round(production.pointing_az_deg or 0) % 360
    return _Setup(production.primary_id, round(thrown.zenith_deg, 1), float(azimuth_deg), rounded_deg)


def _quietest(entries: list[_Entry]) -> tuple[list[_Entry], float | None]:
    """Noise can be added but not taken out, so these serve every run."""
    noisy = [(noise_pe, entry) for entry in entries if (noise_pe := noise_of(entry.found.part.statistics))]
    if not noisy:
        return entries, None
    limit_pe = _QUIET_FACTOR * min(noise_pe for noise_pe, _ in noisy)
    quiet = [(noise_pe, entry) for noise_pe, entry in noisy if noise_pe <= limit_pe]
    return [entry for _, entry in quiet], round(median(noise_pe for noise_pe, _ in quiet), 3)


def _group(setup: _Setup, members: Members, noise_pe: float | None, n_images: int) -> Group:
    productions = members.productions
    cone_deg = min(p.viewcone_min_deg for p in productions), max(p.viewcone_max_deg for p in productions)
    return Group(
        setup.primary_id,
        setup.zenith_deg,
        setup.azimuth_deg,
        setup.offset_deg is None,
        cone_deg if setup.offset_deg is None else (setup.offset_deg, setup.offset_deg),
        (min(p.energy_min_tev for p in productions), max(p.energy_max_tev for p in productions)),
        noise_pe,
        n_images,
        fingerprint(setup, members),
    )
