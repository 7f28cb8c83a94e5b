"""Observed runs: which files make up each, when it was live, where it pointed, and its gamma-like events."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from iact_assets.analysis.errors import MissingInputError
from iact_assets.analysis.live_time import Exposure, exposure_of
from iact_assets.analysis.regions import separation_deg
from iact_assets.analysis.selection import Cuts
from iact_assets.analysis.sky import angles_of, horizontal_to_icrs, sky_coordinates, unit_vectors
from iact_assets.science.arrays import Columns, FloatArray, concatenate_rows, take_rows
from iact_assets.science.events import CALIBRATION_EVENT_TYPES, SHOWER_EVENT_TYPES
from iact_assets.science.file_facts import Site, Target

POINTING_COLUMNS = ("trigger_time", "pointing_alt", "pointing_az")
STEADY_POINTING_DEG = 0.05
_LONGEST_PAUSE_S = 3600
_POINTING_SAMPLES = 500


@dataclass(frozen=True)
class Triggers:
    """One telescope's triggers under one run number, from one file or several.

    `columns` has POINTING_COLUMNS, and may have `event_type` and `is_invalid`.
    """

    obs_id: int
    tel_id: int
    file_ids: tuple[str, ...]
    site: Site | None
    target: Target | None
    columns: Columns


@dataclass(frozen=True)
class Run:
    """One telescope's data under one run number. `pointing_drift_deg` holds 95% of the pointings.

    The altitude is that of the mean logarithm of the airmass, and the azimuth that of the run's middle.
    """

    obs_id: int
    tel_id: int
    file_ids: tuple[str, ...]
    site: Site
    target: Target | None
    intervals_s: tuple[tuple[float, float], ...]
    live_time_s: float
    pointing_ra_deg: float
    pointing_dec_deg: float
    pointing_alt_deg: float
    pointing_az_deg: float
    pointing_drift_deg: float
    zenith_range_deg: tuple[float, float]

    @property
    def exposure(self) -> Exposure:
        return Exposure(np.array(self.intervals_s), self.live_time_s)

    @property
    def start_s(self) -> float:
        return self.intervals_s[0][0]

    @property
    def stop_s(self) -> float:
        return self.intervals_s[-1][1]

    @property
    def is_steady(self) -> bool:
        return self.pointing_drift_deg < STEADY_POINTING_DEG

    def offset_from(self, ra_deg: float, dec_deg: float) -> float:
        pointing = unit_vectors(self.pointing_ra_deg, self.pointing_dec_deg)
        return float(separation_deg(pointing, unit_vectors(ra_deg, dec_deg)))


def join_files(files: Iterable[Triggers]) -> list[Triggers]:
    """Subruns and parallel streams join if they share numbers, hour and pointing, since numbers alone get reused."""
    runs: list[list[Triggers]] = []
    stop_s, axis = np.nan, np.full(3, np.nan)
    spans = [(_span_s(file), file) for file in files]
    for (start_s, end_s), file in sorted(spans, key=lambda f: (f[1].obs_id, f[1].tel_id, f[0], f[1].file_ids)):
        own_axis = _median_axis(_axes(_sampled(file.columns), file.site))
        if (
            runs
            and _identity(runs[-1][0]) == _identity(file)
            and start_s < stop_s + _LONGEST_PAUSE_S
            and not separation_deg(axis, own_axis) >= STEADY_POINTING_DEG
        ):
            runs[-1].append(file)
            stop_s, axis = max(stop_s, end_s), own_axis if np.isnan(axis).any() else axis
        else:
            runs.append([file])
            stop_s, axis = end_s, own_axis
    return [_joined(own) for own in runs]


def describe_run(triggers: Triggers) -> Run:
    """Raises MissingInputError, with what the run lacks."""
    columns, site = triggers.columns, triggers.site
    times, alt, az = (columns[name] for name in POINTING_COLUMNS)
    lacks = {
        "trigger times": not np.isfinite(times).any(),
        "pointing": not np.isfinite(alt + az).any(),
        "site": site is None,
    }
    if site is None or any(lacks.values()):
        raise MissingInputError("the file gives no " + " and no ".join(what for what in lacks if lacks[what]))
    kind = columns.get("event_type", np.full(len(times), SHOWER_EVENT_TYPES[0]))
    is_usable = (
        np.isin(kind, SHOWER_EVENT_TYPES) & np.isfinite(times + alt + az) & ~columns.get("is_invalid", np.False_)
    )
    exposure = exposure_of(times, is_usable, ~is_usable & ~np.isin(kind, CALIBRATION_EVENT_TYPES))
    if exposure.live_time_s <= 0:
        raise MissingInputError("too few of its showers have both a trigger time and a pointing")
    sample = _sampled(take_rows({name: columns[name] for name in POINTING_COLUMNS}, is_usable & exposure.holds(times)))
    if np.isnan(axes := _axes(sample, site)).any():
        raise MissingInputError("the file's trigger times are not Unix times")
    ra, dec = map(float, angles_of(_median_axis(axes)))
    zenith = np.clip(90 - sample["pointing_alt"], 0, 89)
    low, high = np.quantile(zenith, [0.02, 0.98]).tolist()
    mean_cos = np.exp(np.log(np.cos(np.radians(np.clip(zenith, low, high)))).mean())
    return Run(
        triggers.obs_id,
        triggers.tel_id,
        triggers.file_ids,
        site,
        triggers.target,
        tuple((start, stop) for start, stop in exposure.intervals_s.tolist()),
        exposure.live_time_s,
        ra,
        dec,
        float(np.degrees(np.arcsin(mean_cos))),
        float(sample["pointing_az"][np.argsort(sample["trigger_time"])[len(zenith) // 2]]),
        float(np.quantile(separation_deg(axes, unit_vectors(ra, dec)[:, None]), 0.95)),
        (low, high),
    )


def source_of(run: Run, stated: Sequence[Target], field_radius_deg: float) -> Target | None:
    """The stated source that is nearest to the pointing, if it is in the field; else the file's own target."""
    nearest = min(stated, key=lambda source: run.offset_from(source.ra_deg, source.dec_deg), default=None)
    if nearest and run.offset_from(nearest.ra_deg, nearest.dec_deg) - run.pointing_drift_deg <= field_radius_deg:
        return nearest
    return run.target or nearest


def gamma_like_events(images: Columns, cuts: Cuts, run: Run) -> Columns:
    """The scored images of the good time intervals that pass the run's threshold and gammaness cut.

    They get the run's energy scale, and reco_ and pointing_ra/dec.
    """
    events = images | {"reco_energy": images["reco_energy"] * cuts.energy_scale}
    events = take_rows(events, cuts.is_gamma_like(events) & run.exposure.holds(events["trigger_time"]))
    if "reco_ra" not in events:
        events |= sky_coordinates(events, run.site)
    ra, dec = horizontal_to_icrs(events["pointing_alt"], events["pointing_az"], events["trigger_time"], run.site)
    return take_rows(events | {"pointing_ra": ra, "pointing_dec": dec}, np.isfinite(ra + events["reco_ra"]))


def _identity(file: Triggers) -> object:
    return file.obs_id, file.tel_id, file.site, file.target


def _joined(files: list[Triggers]) -> Triggers:
    file_ids = tuple(dict.fromkeys(name for file in files for name in file.file_ids))
    return replace(files[0], file_ids=file_ids, columns=concatenate_rows([file.columns for file in files]))


def _span_s(file: Triggers) -> tuple[float, float]:
    """Without the outermost stamps, which may be wild. Infinite if there are none."""
    times = file.columns["trigger_time"][np.isfinite(file.columns["trigger_time"])]
    first, last = np.quantile(times, [0.05, 0.95], method="nearest").tolist() if len(times) else (np.inf, np.inf)
    return first, last


def _sampled(columns: Columns) -> Columns:
    known = np.flatnonzero(np.isfinite(sum(columns[name] for name in POINTING_COLUMNS)))
    return take_rows(columns, known[:: 1 + len(known) // _POINTING_SAMPLES])


def _axes(columns: Columns, site: Site | None) -> FloatArray:
    time, alt, az = (columns[name] for name in POINTING_COLUMNS)
    return unit_vectors(*horizontal_to_icrs(alt, az, time, site))


def _median_axis(axes: FloatArray) -> FloatArray:
    known = axes[:, np.isfinite(axes[0])]
    return np.median(known, axis=1) if known.size else np.full(3, np.nan)
