"""Observed runs: which files make up each, where it pointed, and its gamma-like events."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from iact_assets.analysis.errors import MissingInputError
from iact_assets.analysis.live_time import Exposure, exposure_of
from iact_assets.analysis.regions import separation_deg
from iact_assets.analysis.selection import Cuts
from iact_assets.analysis.sky import angles_of, horizontal_to_icrs, sky_coordinates, unit_vectors
from iact_assets.science.arrays import Columns, FloatArray, take_rows
from iact_assets.science.file_facts import Site, Target

POINTING_COLUMNS = ("trigger_time", "pointing_alt", "pointing_az")
STEADY_POINTING_DEG = 0.05
_LONGEST_PAUSE_S = 3600
_POINTING_SAMPLES = 200


@dataclass(frozen=True)
class Run:
    """One telescope's data under one run number. `pointing_drift_deg` holds 95% of the pointings."""

    obs_id: int
    tel_id: int
    file_ids: tuple[str, ...]
    site: Site
    target: Target | None
    exposure: Exposure
    pointing_ra_deg: float
    pointing_dec_deg: float
    pointing_alt_deg: float
    pointing_az_deg: float
    pointing_drift_deg: float

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        return asdict(self) | {"exposure": [self.exposure.intervals_s.tolist(), self.exposure.live_time_s]}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Run:
        intervals_s, live_time_s = values["exposure"]
        rebuilt: dict[str, Any] = {
            "file_ids": tuple(values["file_ids"]),
            "site": Site(**values["site"]),
            "target": values["target"] and Target(**values["target"]),
            "exposure": Exposure(np.array(intervals_s), live_time_s),
        }
        return cls(**values | rebuilt)

    @property
    def start_s(self) -> float:
        return float(self.exposure.intervals_s[0, 0])

    @property
    def stop_s(self) -> float:
        return float(self.exposure.intervals_s[-1, 1])

    @property
    def is_steady(self) -> bool:
        return self.pointing_drift_deg < STEADY_POINTING_DEG

    def offset_from(self, ra_deg: float, dec_deg: float) -> float:
        pointing = unit_vectors(self.pointing_ra_deg, self.pointing_dec_deg)
        return float(separation_deg(pointing, unit_vectors(ra_deg, dec_deg)))


def describe_run(
    key: tuple[int, int],
    file_id: str,
    trigger_times_s: FloatArray,
    images: Columns,
    site: Site | None,
    target: Target | None,
) -> Run:
    """One file's part of the run `key`, (obs_id, tel_id). `images` has POINTING_COLUMNS, for any even sample."""
    exposure = exposure_of(trigger_times_s)
    known = np.flatnonzero(np.isfinite(sum(images[name] for name in POINTING_COLUMNS)))
    lacks = {
        "trigger times": exposure.live_time_s <= 0,
        "pointing": not np.isfinite(images["pointing_alt"] + images["pointing_az"]).any(),
        "site": site is None,
    }
    if site is None or any(lacks.values()):
        raise MissingInputError("the file gives no " + " and no ".join(what for what in lacks if lacks[what]))
    time, alt, az = (images[name][known[:: 1 + len(known) // _POINTING_SAMPLES]] for name in POINTING_COLUMNS)
    pointings = unit_vectors(*horizontal_to_icrs(alt, az, time, site))
    if not len(known) or np.isnan(pointings).any():
        raise MissingInputError("the file's trigger times are not Unix times")
    ra, dec = angles_of(np.median(pointings, axis=1))
    drift = np.quantile(separation_deg(pointings, unit_vectors(ra, dec)[:, None]), 0.95)
    middle = len(alt) // 2
    return Run(*key, (file_id,), site, target, exposure, *map(float, (ra, dec, alt[middle], az[middle], drift)))


def join_parts(parts: Iterable[Run]) -> list[Run]:
    """In time order. Parts join if they share their numbers and pointing, since numbers alone get reused."""
    runs: list[Run] = []
    for part in sorted(parts, key=lambda part: (part.obs_id, part.tel_id, part.start_s)):
        if runs and _continues(runs[-1], part):
            earlier = runs[-1].exposure
            intervals = np.vstack([earlier.intervals_s, part.exposure.intervals_s])
            runs[-1] = replace(
                runs[-1],
                file_ids=runs[-1].file_ids + part.file_ids,
                exposure=Exposure(intervals, earlier.live_time_s + part.exposure.live_time_s),
                pointing_drift_deg=max(runs[-1].pointing_drift_deg, part.pointing_drift_deg),
            )
        else:
            runs.append(part)
    return sorted(runs, key=lambda run: (run.start_s, run.tel_id))


def gamma_like_events(images: Columns, cuts: Cuts, site: Site) -> Columns:
    """The scored images that pass the gammaness cut and have a place on the sky, with reco_ and pointing_ra/dec."""
    events = take_rows(images, cuts.is_gamma_like(images))
    if "reco_ra" not in events:
        events |= sky_coordinates(events, site)
    ra, dec = horizontal_to_icrs(events["pointing_alt"], events["pointing_az"], events["trigger_time"], site)
    return take_rows(events | {"pointing_ra": ra, "pointing_dec": dec}, np.isfinite(ra + events["reco_ra"]))


def _continues(run: Run, part: Run) -> bool:
    return (
        (run.obs_id, run.tel_id, run.site, run.target) == (part.obs_id, part.tel_id, part.site, part.target)
        and 0 <= part.start_s - run.stop_s < _LONGEST_PAUSE_S
        and run.offset_from(part.pointing_ra_deg, part.pointing_dec_deg) < STEADY_POINTING_DEG
    )
