"""What the files under one run number tell: their runs, and each one's exposure, sky and cosmic-ray rate."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median

import msgspec
import numpy as np

from iact_assets.analysis import light
from iact_assets.analysis.errors import MissingInputError
from iact_assets.analysis.grid import Sky
from iact_assets.analysis.observations import MeasuredRun, with_rate_ratio
from iact_assets.analysis.runs import POINTING_COLUMNS, Run, Triggers, describe_run, join_files, source_of
from iact_assets.analysis.sky import place_in_camera
from iact_assets.pipeline.engine.context import Context, FilePart
from iact_assets.pipeline.engine.quality import shape_fault
from iact_assets.pipeline.ingest.images import camera_of, feature_columns
from iact_assets.pipeline.sources.library import SimulationFiles, noise_of
from iact_assets.pipeline.sources.nodes import Nodes
from iact_assets.pipeline.sources.summaries import Measured
from iact_assets.science.arrays import Columns, concatenate_rows, take_rows
from iact_assets.science.cleaning_lstchain import usual_quantile95_pe
from iact_assets.science.columns import UNKNOWN
from iact_assets.science.file_facts import Target
from iact_assets.science.outcomes import Outcome
from iact_assets.science.run_statistics import shape_histograms
from iact_assets.simulation.telescopes import field_radius_deg
from iact_assets.store.duplicates import shadowed_uids
from iact_assets.store.event_parts import read_roster
from iact_assets.store.records import Ingested

_ROSTER = ["image_uid", "outcome", "part", "obs_id", "tel_id", "event_type", *POINTING_COLUMNS]
_SHAPE = ("hillas_intensity", "hillas_fov_lon", "hillas_fov_lat", "hillas_psi", "hillas_width", "hillas_length")
_PLACES_SAMPLED = 200
_NEXT_SUBRUN_S = 300.0
_ONLY_PARAMETERS = "its files hold only image parameters, and the champion is a network, which needs the images"


def measure_runs(
    context: Context, simulations: SimulationFiles, obs_id: int, parts: list[FilePart], first: Ingested, folder: Path
) -> Measured:
    """`first` is the file in which the number was first seen, even if that has been withdrawn."""
    camera, library = parts[0].part.camera, simulations.library(context)
    radius_deg, runs = field_radius_deg(camera_of(context, camera)), list[MeasuredRun]()
    nodes = Nodes(context, library, simulations.parts, context.settings.analysis.wobble_offset_for(camera, radius_deg))
    for has_images in (True, False):
        by_file: dict[str, list[FilePart]] = {}
        for found in (found for found in parts if found.part.has_images == has_images):
            by_file.setdefault(found.file_id, []).append(found)
        for triggers in join_files(t for own in by_file.values() for t in _triggers(context, own, obs_id)):
            own = [found for file_id in triggers.file_ids for found in by_file[file_id]]
            runs.append(_measured(context, triggers, own, nodes, radius_deg))
    numbered = (
        _numbered(context, runs, first) if obs_id != UNKNOWN else [replace(r, has_own_number=False) for r in runs]
    )
    return Measured(runs=msgspec.to_builtins(numbered), gone=nodes.gone, uses=sorted({simulations.name, *nodes.used}))


def _triggers(context: Context, parts: list[FilePart], obs_id: int) -> Iterator[Triggers]:
    """Every trigger in these parts of one file, whatever became of it, unless it is counted elsewhere."""
    found, info = parts[0], parts[0].file.info
    roster = read_roster(context.folder_of(found.file), _ROSTER)
    is_own = (roster["obs_id"] == obs_id) & np.isin(roster["part"], [own.part.number for own in parts])
    is_own &= roster["outcome"] != Outcome.DUPLICATE
    if found.shadow:
        is_own &= ~np.isin(roster["image_uid"], shadowed_uids(context.layout, found.file_id, found.shadow))
    columns = {name: roster[name] for name in ("event_type", *POINTING_COLUMNS)}
    columns["is_invalid"] = roster["outcome"] == Outcome.INVALID
    for tel_id in np.unique(roster["tel_id"][is_own]).tolist():
        rows = is_own & (roster["tel_id"] == tel_id)
        yield Triggers(obs_id, tel_id, (found.file_id,), info.site, info.target, take_rows(columns, rows))


def _measured(
    context: Context, triggers: Triggers, parts: list[FilePart], nodes: Nodes, radius_deg: float
) -> MeasuredRun:
    is_ours = any(found.file.info.from_our_simulator for found in parts)
    measured = MeasuredRun(triggers.obs_id, triggers.tel_id, triggers.file_ids, is_ours, source=triggers.target)
    try:
        run = describe_run(triggers)
    except MissingInputError as missing:
        return replace(measured, lack=str(missing))
    source = source_of(run, context.settings.targets, radius_deg)
    measured = replace(measured, run=run, source=source, sky=_sky(context, run, parts))
    if not parts[0].part.has_images:
        return replace(measured, lack=_ONLY_PARAMETERS)
    in_field = source if source and run.offset_from(source.ra_deg, source.dec_deg) <= radius_deg else None
    if not (chunks := list(_images(context, run, parts, _track(triggers, run, in_field, nodes.wobble_offset_deg)))):
        return replace(measured, lack="no image survives cleaning")
    images = concatenate_rows(chunks)
    intensity_pe, misses = images["hillas_intensity"], images["misses_source"]
    counts = light.intensity_counts(intensity_pe[misses]), light.intensity_counts(intensity_pe)
    fault = shape_fault(shape_histograms(images, misses), nodes.library.shapes)
    measured = replace(measured, threshold_pe=light.safe_threshold_pe(counts[0]), faults=(fault,) if fault else ())
    return with_rate_ratio(measured, *counts, nodes.library.simulations, nodes)


def _track(triggers: Triggers, run: Run, source: Target | None, wobble_deg: float) -> Columns:
    """Where in the camera the source was, at a few times. Without one, a fixed place stands in."""
    if source is None:
        return {"trigger_time": np.zeros(1), "lon": np.full(1, wobble_deg), "lat": np.zeros(1)}
    columns = triggers.columns
    is_known = run.exposure.holds(columns["trigger_time"]) & np.isfinite(
        columns["pointing_alt"] + columns["pointing_az"]
    )
    rows = np.flatnonzero(is_known)[:: 1 + int(is_known.sum()) // _PLACES_SAMPLED]
    sample = take_rows(columns, rows[np.argsort(columns["trigger_time"][rows])])
    return sample | dict(zip(("lon", "lat"), place_in_camera(source, sample, run.site), strict=True))


def _images(context: Context, run: Run, parts: list[FilePart], track: Columns) -> Iterator[Columns]:
    """Those of the good time intervals, with whether their axes miss the source."""
    exposure = run.exposure
    for found in (found for found in parts if found.n_images):
        for images in feature_columns(context, found, ["obs_id", "tel_id", *POINTING_COLUMNS, *_SHAPE]):
            place = (np.interp(images["trigger_time"], track["trigger_time"], track[axis]) for axis in ("lon", "lat"))
            is_own = (images["obs_id"] == run.obs_id) & (images["tel_id"] == run.tel_id)
            is_own &= exposure.holds(images["trigger_time"]) & np.isfinite(
                images["pointing_alt"] + images["pointing_az"]
            )
            kept = {name: images[name] for name in ("hillas_intensity", "hillas_width", "hillas_length")}
            yield take_rows(kept | {"misses_source": light.misses_source(images, *place)}, is_own)


def _sky(context: Context, run: Run, parts: list[FilePart]) -> Sky:
    """The median over its files."""
    summaries = [found.part.statistics for found in parts]
    noises_pe = [noise_pe for summary in summaries if (noise_pe := noise_of(summary))]
    levels = [level for summary in summaries if (level := summary.get("dark_level"))]
    dead = [n_dead / summary["n_pixels"] for summary in summaries if (n_dead := summary["n_dead_pixels"]) is not None]
    pedestal_pe = None
    if quantiles_pe := [level_pe for summary in summaries if (level_pe := summary.get("pedestal_quantile95_pe"))]:
        cleaning = context.settings.cleaning_for(parts[0].part.camera, parts[0].part.camera_name_in_file)
        pedestal_pe = usual_quantile95_pe(median(quantiles_pe)) if cleaning.method == "lstchain" else 0.0
    return Sky(
        round(90 - run.pointing_alt_deg, 2),
        round(run.pointing_az_deg, 1),
        run.zenith_range_deg,
        round(median(noises_pe), 3) if noises_pe else None,
        median(dead) if dead else 0.0,
        pedestal_pe,
        (median(mean / std for mean, std, _ in levels), median(level[2] for level in levels)) if levels else None,
    )


def _numbered(context: Context, runs: list[MeasuredRun], first: Ingested) -> list[MeasuredRun]:
    """A number that is used again stays with the run that had it first, so that no export renames a run."""
    folder = context.folder_of(first)
    roster = read_roster(folder, ["obs_id", "trigger_time"]) if runs and folder.exists() else None
    times = roster["trigger_time"][roster["obs_id"] == runs[0].obs_id] if roster else np.empty(0)
    starts = [measured.run.start_s for measured in runs if measured.run]
    time_s = float(np.nanmedian(times)) if np.isfinite(times).any() else min(starts, default=0.0)
    apart_s = [max(m.run.start_s - time_s, time_s - m.run.stop_s, 0) if m.run else np.inf for m in runs]
    nearest_s = min(_NEXT_SUBRUN_S, *apart_s, np.inf)
    return [replace(run, has_own_number=bool(gap_s <= nearest_s)) for run, gap_s in zip(runs, apart_s, strict=True)]
