"""Judging observed runs: each one's source, sky and transparency, and whether it is used."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Protocol

import numpy as np

from iact_assets.analysis import light
from iact_assets.analysis.clear_sky import Standing, Witnesses
from iact_assets.analysis.errors import MissingInputError
from iact_assets.analysis.grid import Corner, Group, Node, Sky, corners, gamma_corners, log_airmass
from iact_assets.analysis.runs import Run
from iact_assets.analysis.settings import SelectionSettings
from iact_assets.science.arrays import FloatArray
from iact_assets.science.columns import GAMMA, PROTON, UNKNOWN
from iact_assets.science.file_facts import Target

_MOST_LIGHT = 1.25
# Beyond this, noise passes TAIGA's cleaning in many images, and fluxes come out about 10% high.
_TAIGA_MOST_NOISE = 1.6
_WIDEST_AIRMASS_RANGE = 0.35
_SHARED_TIME = 0.05
_SAME_SITE_DEG = 0.05


@dataclass(frozen=True)
class MeasuredRun:
    """What a run's own files tell. With no `run`, `lack` says why not."""

    obs_id: int
    tel_id: int
    file_ids: tuple[str, ...]
    from_our_simulator: bool
    lack: str | None = None
    has_own_number: bool = True
    """False if its number is missing, or belongs to a run that came earlier."""
    run: Run | None = None
    source: Target | None = None
    sky: Sky | None = None
    threshold_pe: float = 0.0
    faults: tuple[str, ...] = ()
    ratio: light.RateRatio | None = None

    @property
    def offset_deg(self) -> float | None:
        return self.run.offset_from(self.source.ra_deg, self.source.dec_deg) if self.run and self.source else None


@dataclass(frozen=True)
class Observation:
    """`reason` says why the run is not used, or why the user admitted it."""

    measured: MeasuredRun
    is_used: bool
    reason: str | None = None
    transparency: float | None = None
    transparency_uncert: float | None = None

    @property
    def sky(self) -> Sky:
        assert self.measured.sky
        return replace(self.measured.sky, light=self.transparency or 1.0)

    @property
    def outcome(self) -> object:
        """All that its counts and its event list depend on."""
        measured = self.measured
        return measured.run, measured.source, measured.threshold_pe, measured.has_own_number, self.sky

    @property
    def name(self) -> str:
        return f"run {self.measured.obs_id}" if self.measured.obs_id != UNKNOWN else self.measured.file_ids[0]

    def row(self) -> dict[str, Any]:
        """Of the `observations` view."""
        measured = self.measured
        row = {
            "obs_id": None if measured.obs_id == UNKNOWN else measured.obs_id,
            "tel_id": None if measured.tel_id == UNKNOWN else measured.tel_id,
            "file_ids": list(measured.file_ids),
            "source": measured.source and measured.source.name,
            "source_offset": measured.offset_deg,
            **{name: getattr(self, name) for name in ("transparency", "transparency_uncert", "is_used", "reason")},
        }
        if (run := measured.run) and (sky := measured.sky):
            evening_s = run.start_s + (run.site.longitude_deg + 180) % 360 * 240 - 86_400
            row |= {
                "night": datetime.fromtimestamp(evening_s, UTC).date(),
                "start_time": run.start_s,
                "stop_time": run.stop_s,
                "gti_start": [start for start, _ in run.intervals_s],
                "gti_stop": [stop for _, stop in run.intervals_s],
                "on_time": run.exposure.on_time_s,
                "live_time": run.live_time_s,
                "zenith": sky.zenith_deg,
                "azimuth": sky.azimuth_deg,
                "sky_noise": sky.noise_pe,
                "dead_pixel_share": sky.dead_share,
                "intensity_threshold": measured.threshold_pe,
            }
        return row


@dataclass(frozen=True)
class Simulations:
    """One telescope type's productions that have thrown counts and a pointing."""

    groups: tuple[Group, ...]
    from_our_simulator: bool
    camera: str = ""

    @property
    def has_protons(self) -> bool:
        return any(group.primary_id == PROTON for group in self.cosmic_rays)

    @property
    def most_noise_factor(self) -> float:
        return _TAIGA_MOST_NOISE if self.camera.startswith("TAIGA") else np.inf

    @property
    def energy_range_tev(self) -> tuple[float, float]:
        """Of the bins that all runs share. In poor light, a run sees higher energies than were thrown."""
        lowest, highest = zip(*(group.energies_tev for group in self.gammas), strict=True)
        return min(lowest), 2 * max(highest)

    @property
    def gammas(self) -> list[Group]:
        return [group for group in self.groups if group.primary_id == GAMMA]

    @property
    def cosmic_rays(self) -> list[Group]:
        """Protons if they span the gammas' zenith angles. Otherwise gammas stand in: only ratios are taken of them."""
        protons = [group for group in self.groups if group.primary_id == PROTON and group.is_diffuse]
        ours, wanted = ([log_airmass(group.zenith_deg) for group in own] for own in (protons, self.gammas))
        if ours and (not wanted or (min(ours) <= min(wanted) + 0.02 and max(wanted) <= max(ours) + 0.02)):
            return protons
        kinds = [[group for group in self.gammas if group.is_diffuse == is_diffuse] for is_diffuse in (True, False)]
        return max(kinds, key=lambda own: len({group.zenith_deg for group in own}))

    def rate_corners(self, measured: MeasuredRun) -> list[Corner]:
        """Where the cosmic-ray rate is needed for this run; nowhere, if it is not covered."""
        try:
            return corners(self.cosmic_rays, measured.sky, 90, by_airmass=True) if measured.sky else []
        except MissingInputError:
            return []


class NodeRates(Protocol):
    """Its methods may raise MissingInputError."""

    def rates(self, node: Node) -> light.SimulatedRates: ...

    def missing_shares(self, node: Node) -> list[float]:
        """Of the gammas above each intensity, the share whose axes miss their source."""


def with_rate_ratio(
    measured: MeasuredRun, missing: FloatArray, all_counts: FloatArray, simulations: Simulations, nodes: NodeRates
) -> MeasuredRun:
    """Or else with the fault that it has none.

    The arrays are the `intensity_counts` of its images in the good time intervals: those that miss the source, and all.
    """
    assert measured.run
    assert measured.sky
    if not simulations.cosmic_rays:
        return measured
    if light.has_bright_source(missing, all_counts, measured.threshold_pe):
        with suppress(MissingInputError):  # then the run gets no response either
            around = gamma_corners(simulations.gammas, measured.sky, measured.offset_deg, 90)
            shares = np.sum([weight * np.array(nodes.missing_shares(node)) for weight, node in around], axis=0)
            missing = light.without_gammas(missing, all_counts, shares)
    try:
        if not (rates := [(weight, nodes.rates(node)) for weight, node in simulations.rate_corners(measured)]):
            raise MissingInputError("no simulations tell what cosmic-ray rate to expect, so its light is unknown")
        return replace(
            measured, ratio=light.rate_ratio(missing, measured.run.live_time_s, measured.threshold_pe, rates)
        )
    except MissingInputError as lack:
        return replace(measured, faults=(*measured.faults, str(lack)))


def witnesses_among(runs: Sequence[MeasuredRun], simulations: Simulations, selection: SelectionSettings) -> Witnesses:
    def standing(measured: MeasuredRun) -> Standing:
        if measured.obs_id in selection.clear_runs:
            return Standing.NAMED_CLEAR
        is_faulty = measured.obs_id in selection.exclude or _faults(measured, simulations, selection)
        return Standing.FAULTY if is_faulty else Standing.SOUND

    return Witnesses.among([(standing(run), run.ratio.log_ratio, run.ratio.uncert) for run in runs if run.ratio])


def judge_runs(
    runs: Sequence[MeasuredRun], simulations: Simulations, clear_level: float, selection: SelectionSettings
) -> list[Observation]:
    """For one telescope type, in the same order."""
    judged = []
    for measured in runs:
        faults, share, uncert = _faults(measured, simulations, selection), None, None
        if measured.ratio:
            share, uncert = light.transparency_of(measured.ratio, clear_level, selection.clear_transparency)
            if not selection.min_transparency <= share <= _MOST_LIGHT:
                faults.append(f"its cosmic-ray rate is that of {share:.0%} of the light")
        judged.append(_verdict(Observation(measured, False, None, share, uncert), faults, simulations, selection))
    return _once_for_each_shower(judged)


def _faults(measured: MeasuredRun, simulations: Simulations, selection: SelectionSettings) -> list[str]:
    """What `admit` overrules."""
    faults, sky = list(measured.faults), measured.sky
    if sky is None:
        return faults
    if sky.zenith_range_deg[1] > selection.max_zenith_deg:
        faults.append(f"it reaches a zenith angle of {sky.zenith_range_deg[1]:.0f} deg, beyond max_zenith_deg")
    if sky.dead_share > selection.max_dead_share:
        faults.append(f"{sky.dead_share:.0%} of its pixels are dead")
    if simulations.gammas:
        noises = [group.noise_pe for group in simulations.gammas if group.noise_pe]
        if simulations.from_our_simulator and not measured.from_our_simulator:
            faults.append("the simulations come from `iact simulate`, and do not describe this telescope")
        if sky.noise_pe is None or not noises:
            faults.append("its sky noise cannot be matched: the run or the simulations came without noise pixels")
        elif sky.noise_pe > min(selection.max_noise_factor, simulations.most_noise_factor) * min(noises):
            faults.append(f"its pixel noise is {sky.noise_pe / min(noises):.1f} times the simulated one")
    return faults


def _verdict(
    found: Observation, faults: list[str], simulations: Simulations, selection: SelectionSettings
) -> Observation:
    measured = found.measured
    if measured.obs_id in selection.exclude:
        return replace(found, reason=f"excluded: {selection.exclude[measured.obs_id]}")
    if measured.lack:
        return replace(found, reason=measured.lack)
    if simulations.gammas:
        low, high = found.sky.zenith_range_deg
        if log_airmass(high) - log_airmass(low) > _WIDEST_AIRMASS_RANGE:
            return replace(found, reason=f"one response cannot hold from {low:.0f} to {high:.0f} deg; split the run")
        try:
            gamma_corners(simulations.gammas, found.sky, measured.offset_deg, selection.max_node_gap_deg)
        except MissingInputError as missing:
            return replace(found, reason=str(missing))
    if measured.obs_id in selection.admit:
        return replace(found, is_used=True, reason=f"admitted: {selection.admit[measured.obs_id]}")
    return replace(found, is_used=not faults, reason="; ".join(faults) or None)


def _once_for_each_shower(judged: list[Observation]) -> list[Observation]:
    """Of telescopes that watch one field from one site at one time, only the lowest number counts."""
    used = [(found.measured.run, number) for number, found in enumerate(judged) if found.is_used and found.measured.run]
    by_day: dict[int, list[Run]] = {}
    for run, number in sorted(used, key=lambda pair: (pair[0].tel_id == UNKNOWN, pair[0].tel_id)):
        day = int(run.start_s // 86_400)
        near = (other for step in (-1, 0, 1) for other in by_day.get(day + step, ()))
        if first := next((other for other in near if _share_showers(run, other)), None):
            reason = f"telescope {first.tel_id} saw the same showers, in run {first.obs_id}"
            judged[number] = replace(judged[number], is_used=False, reason=reason)
        else:
            by_day.setdefault(day, []).append(run)
    return judged


def _share_showers(run: Run, other: Run) -> bool:
    shared_s = min(run.stop_s, other.stop_s) - max(run.start_s, other.start_s)
    return (
        run.tel_id != other.tel_id
        and shared_s > _SHARED_TIME * (run.stop_s - run.start_s)
        and abs(run.site.latitude_deg - other.site.latitude_deg) < _SAME_SITE_DEG
        and abs(run.site.longitude_deg - other.site.longitude_deg) < _SAME_SITE_DEG
        and run.offset_from(other.pointing_ra_deg, other.pointing_dec_deg) < 10
    )
