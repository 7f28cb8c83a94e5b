"""Counting each observed run around its source. A run is counted once per bundle, and then remembered."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from iact_assets.analysis.detection import CountedRun, Detection, count_events
from iact_assets.analysis.regions import RegionCounts
from iact_assets.analysis.runs import Run
from iact_assets.analysis.selection import Cuts
from iact_assets.analysis.settings import touching_radius_deg
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.ingest.images import camera_of
from iact_assets.pipeline.sources.bundles import Bundle, ScoredPart
from iact_assets.pipeline.sources.observed_runs import ObservedRun, Omissions, observed_runs
from iact_assets.science.arrays import Columns
from iact_assets.science.file_facts import Target
from iact_assets.simulation.telescopes import field_radius_deg
from iact_assets.store.objects import Summary, fingerprint, make_object

_COUNTS_FILE = "counts.npz"


def detect_sources(
    snapshot: Snapshot, bundle: Bundle, cuts: Cuts, parts: list[ScoredPart]
) -> tuple[list[Detection], list[str], list[str]]:
    """Also says which runs were left out and why, and which objects hold what is remembered."""
    omitted, stated = Omissions("no significance"), snapshot.settings.source
    runs, objects = observed_runs(snapshot, parts, omitted)
    radius_deg = field_radius_deg(camera_of(snapshot, bundle.model.camera))
    by_source: dict[Target, list[CountedRun]] = defaultdict(list)
    for observed in runs:
        source = observed.run.target
        if stated.ra_deg is not None and stated.dec_deg is not None:
            source = Target(stated.name, stated.ra_deg, stated.dec_deg)
        if source is None:
            omitted.add(observed.name(), "the file names no target; give ra_deg and dec_deg in [source]")
        elif obstacle := _obstacle(observed.run, source, cuts, radius_deg):
            omitted.add(observed.name(), obstacle)
        else:
            objects.append(f"counts-{fingerprint(bundle.keys, replace(source, name=''), observed.inputs)}")
            counted = make_object(snapshot.layout, objects[-1], partial(_count, snapshot, observed, source, cuts))
            with np.load(snapshot.layout.objects / objects[-1] / _COUNTS_FILE) as file:
                counts, maps = RegionCounts(file["in_regions"], file["theta2"], int(file["n_events"])), file["maps"]
            is_refined = not set(observed.run.file_ids).isdisjoint(bundle.model.refined_on)
            by_source[source].append(CountedRun(observed.run, counts, maps, is_refined, counted["n_images"]))
    found = [Detection(source, 1 / cuts.n_off_regions, tuple(own)) for source, own in by_source.items()]
    return found, omitted.notes(), objects


def _obstacle(run: Run, source: Target, cuts: Cuts, field_radius_deg: float) -> str | None:
    offset_deg, theta_deg = run.offset_from(source.ra_deg, source.dec_deg), float(cuts.max_theta_deg.max())
    if offset_deg - run.pointing_drift_deg > field_radius_deg:
        return f"{source.name} is outside the field of view"
    if theta_deg > touching_radius_deg(cuts.n_off_regions, offset_deg + run.pointing_drift_deg):
        return (
            f"{cuts.n_off_regions} OFF regions of {theta_deg:.2f} deg overlap at an offset of {offset_deg:.2f} deg; "
            "set wobble_offset_deg or lower n_off_regions in [analysis]"
        )
    return None


def _count(snapshot: Snapshot, observed: ObservedRun, source: Target, cuts: Cuts, folder: Path) -> Summary:
    sizes = []

    def chunks() -> Iterator[Columns]:
        for events, n_images in observed.gamma_like_chunks(snapshot, cuts):
            sizes.append(n_images)
            yield events

    counts, maps = count_events(chunks(), source, cuts)
    np.savez_compressed(folder / _COUNTS_FILE, maps=maps, **vars(counts))
    return {"n_images": sum(sizes)}
