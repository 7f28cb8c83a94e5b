"""Values that no telescope gives: markers for "unknown", damage, and the wrong units.

An impossible time or pointing, or an energy of 0 or less, becomes unknown. An image with impossible charges or labels
is dropped, and a file that is mostly such images is refused.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from iact_assets.science.arrays import BoolArray, Columns, FloatArray
from iact_assets.science.camera import Camera
from iact_assets.science.events import EventBatch
from iact_assets.science.file_facts import FileInfo

_DATES_UNIX_S = (315_532_800.0, 4_102_444_800.0)  # 1980 to 2100
_HIGHEST_ALT_DEG = 110.0  # some mounts go past the zenith
_LONGEST_FOCAL_LENGTH_M = 100.0
_MAX_REACH_DEG = 45.0
_LARGEST_PIXEL_VALUE = 1e7
_FEWEST_TO_JUDGE = 100
_MEANINGS = {"trigger_time": "Unix time in s", "true_energy": "an energy"}
_LIMITS = {
    "true_energy": (1e6, "a true energy over 1e6 TeV; give energies in TeV"),
    "true_fov_lon": (_MAX_REACH_DEG, "a true direction over 45 deg off axis; `true_fov_lon` is in deg from the axis"),
    "true_fov_lat": (_MAX_REACH_DEG, "a true direction over 45 deg off axis; `true_fov_lat` is in deg from the axis"),
    "true_core_x": (2e4, "a true core over 20 km away; give cores in m"),
    "true_core_y": (2e4, "a true core over 20 km away; give cores in m"),
    "hillas_intensity": (1e9, "an intensity over 1e9; give charges in p.e."),
}


def known_times(unix_s: FloatArray) -> FloatArray:
    """NaN for what is no date of an observation, such as MJD 0 or the start of a clock's epoch."""
    return np.where((unix_s > _DATES_UNIX_S[0]) & (unix_s < _DATES_UNIX_S[1]), unix_s, np.nan)


def known_pointing(alt_deg: FloatArray, az_deg: FloatArray) -> tuple[FloatArray, FloatArray]:
    """NaN for markers such as 0, -1 or -90 deg. An altitude may be known without its azimuth, but not the reverse."""
    is_known = (alt_deg > 0) & (alt_deg <= _HIGHEST_ALT_DEG)
    return np.where(is_known, alt_deg, np.nan), np.where(is_known & (np.abs(az_deg) <= 720), az_deg, np.nan)


def check_camera(camera: Camera) -> None:
    if camera.effective_focal_length_m > _LONGEST_FOCAL_LENGTH_M:
        raise ValueError(f"its focal length is {camera.effective_focal_length_m:g}; give it and the pixels in m")
    if (reach_deg := np.hypot(camera.fov_lon_deg, camera.fov_lat_deg).max()) > _MAX_REACH_DEG:
        raise ValueError(f"its pixels reach {reach_deg:.0f} deg off axis; give their positions and focal length in m")


def with_plausible_values(batches: Iterable[EventBatch], info: FileInfo) -> Iterator[EventBatch]:
    n_images, n_dropped, has_dates = 0, 0, False
    causes: Counter[str] = Counter()
    for batch in batches:
        check_camera(batch.camera)
        faults = {cause: rows for cause, rows in _faults(batch) if rows.any()}
        is_impossible = np.any(list(faults.values()), axis=0) if faults else None
        causes.update({cause: int(rows.sum()) for cause, rows in faults.items()})
        n_images, n_dropped = (
            n_images + len(batch),
            n_dropped + (0 if is_impossible is None else int(is_impossible.sum())),
        )
        if n_images >= _FEWEST_TO_JUDGE:
            _refuse_if_most(n_dropped, n_images, causes)
        has_dates = has_dates or bool(np.isfinite(known_times(batch.columns.get("trigger_time", np.empty(0)))).any())
        yield replace(batch, columns=_without_markers(batch.columns, has_dates, info), is_impossible=is_impossible)
    _refuse_if_most(n_dropped, n_images, causes)
    for cause, count in causes.items():
        info.note(f"Images dropped: {count:,} with {cause.removesuffix('.')}.")


def _refuse_if_most(n_dropped: int, n_images: int, causes: Counter[str]) -> None:
    if 2 * n_dropped > n_images:
        cause, count = causes.most_common(1)[0]
        raise ValueError(f"{count:,} of its first {n_images:,} images have {cause}")


def _faults(batch: EventBatch) -> Iterator[tuple[str, BoolArray]]:
    for name, (largest, cause) in _LIMITS.items():
        if name in batch.columns:
            yield cause, np.abs(batch.columns[name]) > largest
    pixels = {"a charge beyond 1e7; give charges in p.e.": batch.charge_pe}
    pixels["a peak time beyond 1e7; give times in ns from the start of the readout"] = batch.peak_time_ns
    for cause, values in pixels.items():
        # Most batches are sound, and two reductions show it. Missing and infinite values have rules of their own.
        if values is not None and values.size and not _is_within(values, _LARGEST_PIXEL_VALUE):
            yield cause, (np.isfinite(values) & (np.abs(values) > _LARGEST_PIXEL_VALUE)).any(axis=1)


def _is_within(values: FloatArray, largest: float) -> bool:
    return bool(values.max() <= largest and values.min() >= -largest)


def _without_markers(columns: Columns, has_dates: bool, info: FileInfo) -> Columns:
    known: Columns = {}
    if (energy := columns.get("true_energy")) is not None and (energy <= 0).any():
        known["true_energy"] = np.where(energy > 0, energy, np.nan)
    if "pointing_alt" in columns:
        az_deg = columns.get("pointing_az", np.full(len(columns["pointing_alt"]), np.nan))
        known["pointing_alt"], known["pointing_az"] = known_pointing(columns["pointing_alt"], az_deg)
    if (times := columns.get("trigger_time")) is not None:
        known["trigger_time"] = known_times(times)
        is_early = (times >= 0) & (times < _DATES_UNIX_S[0])
        if not has_dates and times[is_early].any():
            # A clock that counts from the run's start still gives its rate.
            known["trigger_time"] = np.where(is_early, times, np.nan)
    known = {name: values for name, values in known.items() if name in columns}
    for name, values in known.items():
        if (np.isnan(values) & ~np.isnan(columns[name])).any():
            unit = _MEANINGS.get(name, "an angle of the telescope's axis")
            info.note(f"Some values of `{name}` cannot be {unit}, and are taken as unknown.")
    return columns | known
