"""Counting each observed run around its source, and summing the runs: first of a shelf, and then of all."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from iact_assets.analysis.detection import CountedRun, count_events
from iact_assets.analysis.errors import MissingInputError
from iact_assets.analysis.runs import Run
from iact_assets.analysis.selection import Cuts
from iact_assets.analysis.settings import touching_radius_deg
from iact_assets.analysis.tally import Tally
from iact_assets.pipeline.engine.context import Context
from iact_assets.pipeline.ingest.images import camera_of
from iact_assets.pipeline.sources.bundles import Bundle
from iact_assets.pipeline.sources.observed_runs import ObservedRun
from iact_assets.pipeline.sources.summaries import Counts, Detected, RunCounts, SourceTotals, joined, omission_notes
from iact_assets.science.arrays import Columns
from iact_assets.science.file_facts import Target
from iact_assets.simulation.telescopes import field_radius_deg
from iact_assets.store.records import Result
from iact_assets.store.tables import write_view_rows

_Tallies = dict[Target, tuple[Tally, bool]]
"""Each with whether any of its runs is from our simulator."""


def count_run(context: Context, runs: list[ObservedRun], refined_on: set[str], folder: Path) -> RunCounts:
    """Of the runs under one number. Where the simulations give a run no cuts of its own, it gets the bundle's."""
    bundle, counted, omitted, objects, gone = runs[0].bundle, [], [], [], list[str]()
    radius_deg = field_radius_deg(camera_of(context, bundle.model.camera))
    for observed in runs:
        measured = observed.observation.measured
        try:
            if measured.source is None:
                raise MissingInputError("the file names no target; give ra_deg and dec_deg in [source]")
            response, kept = observed.response(context, gone)
            objects += kept
            cuts = response.cuts if response else bundle.irfs(context).cuts
            _refuse_obstacles(observed.run, measured.source, cuts, radius_deg)
            counted.append((_count(context, observed, measured.source, cuts, refined_on), measured.from_our_simulator))
        except MissingInputError as missing:
            omitted.append({str(missing): (1, observed.observation.name)})
    counts = _written(_summed([(run.tally(), is_ours) for run, is_ours in counted]), bundle, folder)
    counts = replace(counts, omitted=joined(omitted), gone=gone, uses=sorted({*objects}))
    return RunCounts(**vars(counts), rows=[run.row() for run, _ in counted])


def count_shelf(context: Context, bundle: Bundle, runs: list[Result[RunCounts]], folder: Path) -> Counts:
    write_view_rows(folder, "source_detection", (bundle.keys | row for run in runs for row in run.summary.rows))
    counts = _written(_summed(_read(context, runs)), bundle, folder)
    return replace(counts, omitted=joined([run.summary.omitted for run in runs]))


def detect_sources(context: Context, bundle: Bundle, shelves: list[Result[Counts]], folder: Path) -> Detected:
    from iact_assets.reports.figures import png_bytes
    from iact_assets.reports.source_figures import DPI, detection_figure

    cuts, tallies, sources = bundle.irfs(context).cuts, _summed(_read(context, shelves)).values(), []
    rows = (bundle.keys | row for tally, _ in tallies for row in tally.theta2_rows(cuts))
    write_view_rows(folder, "theta_squared", rows)
    for number, (tally, is_ours) in enumerate(tallies, start=1):
        sources.append(
            SourceTotals(
                **tally.totals(),
                camera=bundle.model.camera,
                intensity_cut=bundle.model.intensity_cut,
                from_our_simulator=is_ours,
                picture=f"source_{number}.png",
            )
        )
        (folder / sources[-1].picture).write_bytes(png_bytes(detection_figure(tally, cuts), DPI))
    shown = {f"detection {number}": str(totals) for number, totals in enumerate(sources, start=1)}
    notes = omission_notes("no significance", [shelf.summary.omitted for shelf in shelves])
    return Detected(sources=sources, shown=shown, notes=notes)


def _summed(tallies: list[tuple[Tally, bool]]) -> _Tallies:
    by_source = defaultdict(list)
    for tally, is_ours in sorted(tallies, key=lambda entry: entry[0].stretches[0, 0]):
        by_source[tally.source].append((tally, is_ours))
    return {source: (Tally.sum([t for t, _ in own]), any(ours for _, ours in own)) for source, own in by_source.items()}


def _written(tallies: _Tallies, bundle: Bundle, folder: Path) -> Counts:
    for number, (tally, _) in enumerate(tallies.values()):
        tally.write(folder / f"tally_{number}.npz")
    simulated = [is_ours for _, is_ours in tallies.values()]
    return Counts(bundle_id=bundle.result.fingerprint, sources=list(tallies), simulated=simulated)


def _read(context: Context, results: Sequence[Result[Any]]) -> list[tuple[Tally, bool]]:
    return [
        (Tally.read(context.folder_of(result) / f"tally_{number}.npz", source), result.summary.simulated[number])
        for result in results
        for number, source in enumerate(result.summary.sources)
    ]


def _refuse_obstacles(run: Run, source: Target, cuts: Cuts, field_radius_deg: float) -> None:
    offset_deg, theta_deg = run.offset_from(source.ra_deg, source.dec_deg), float(cuts.max_theta_deg.max())
    if offset_deg - run.pointing_drift_deg > field_radius_deg:
        raise MissingInputError(f"{source.name} is outside the field of view")
    if theta_deg > touching_radius_deg(cuts.n_off_regions, offset_deg + run.pointing_drift_deg):
        raise MissingInputError(
            f"{cuts.n_off_regions} OFF regions of {theta_deg:.2f} deg overlap at an offset of {offset_deg:.2f} deg; "
            "set wobble_offset_deg or lower n_off_regions in [analysis]"
        )


def _count(context: Context, observed: ObservedRun, source: Target, cuts: Cuts, refined_on: set[str]) -> CountedRun:
    sizes = []

    def chunks() -> Iterator[Columns]:
        for events, n_images in observed.gamma_like_chunks(context, cuts):
            sizes.append(n_images)
            yield events

    counts, maps = count_events(chunks(), source, cuts)
    is_refined = not refined_on.isdisjoint(observed.run.file_ids)
    return CountedRun(observed.run, source, 1 / cuts.n_off_regions, counts, maps, is_refined, sum(sizes))
