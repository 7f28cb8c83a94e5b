"""An observed run: a source and cosmic rays arrive at their own rates while the telescope tracks a wobble position."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from iact_assets.science.arrays import Columns, FloatArray, concatenate_rows, take_rows
from iact_assets.science.camera import Camera
from iact_assets.science.columns import GAMMA, PROTON, UNKNOWN
from iact_assets.science.directions import from_telescope_frame, to_telescope_frame
from iact_assets.science.events import PEDESTAL_EVENT, SHOWER_EVENT
from iact_assets.science.file_facts import Target
from iact_assets.science.sky import horizontal, time_at_zenith, time_in_night
from iact_assets.simulation.cosmic_rays import CosmicRays
from iact_assets.simulation.settings import MAX_DURATION_S, SimulationSettings, evening_of
from iact_assets.simulation.telescopes import Telescope
from iact_assets.simulation.throwing import EVENTS_PER_CHUNK, MOST_THROWS_PER_CHUNK, Aim, Detector, beam_for

SOURCE = Target("Simulated Crab", ra_deg=83.6331, dec_deg=22.0145)
CRAB_INDEX, CRAB_FLUX = -2.62, 2.83e-7
"""HEGRA's spectrum, per TeV, m^2 and s at 1 TeV."""

_FIRST_NIGHT_UNIX_S = 1_637_366_400.0  # 20 November 2021; the Crab is up at night for the months that follow
_N_NIGHTS = 60
_LOWEST_ALT_DEG = 20.0
_LONGEST_CHUNK_S = 60.0


@dataclass(frozen=True)
class Observation:
    """What a run turned out to be. `duration_s` is the time on the clock, dead time included."""

    start_unix_s: float
    duration_s: float
    live_time_s: float
    flux_crab: float
    spectral_index: float
    pointing: Target
    n_gammas: int
    n_protons: int
    n_showers: int


class ObservationPlan:
    """Splits a run into chunks of equal time, which can be simulated in any order."""

    def __init__(
        self, camera: Camera, telescope: Telescope, detector: Detector, settings: SimulationSettings, rng: Generator
    ) -> None:
        self._detector, self._site = detector, telescope.site
        index = CRAB_INDEX if settings.spectral_index is None else settings.spectral_index
        # Reuse would bunch the source's events. Cosmic rays get a new direction each time, which parts them.
        source = settings.beam_settings("gamma", spectral_index=index, point_like=True, viewcone_deg=None, reuse=1)
        self._gammas = beam_for(camera, telescope, source)
        self._cosmic_rays = [
            CosmicRays(camera, telescope, settings.beam_settings(particle, point_like=False))
            for particle in settings.cosmic_rays
        ]
        self.source = _source(settings)

        zenith_deg = telescope.zenith_deg if settings.zenith_deg is None else settings.zenith_deg
        offset_deg = telescope.wobble_deg if settings.offset_deg is None else settings.offset_deg
        self.pointing = _wobble_position(self.source, offset_deg, settings.wobble_angle_deg)
        if settings.date is None:
            night = _FIRST_NIGHT_UNIX_S + 86_400 * int(rng.integers(_N_NIGHTS))
            middle_unix_s = time_at_zenith(self.pointing, self._site, zenith_deg, night)
        else:
            middle_unix_s = time_in_night(self.pointing, self._site, zenith_deg, evening_of(settings.date))
        middle_unix_s += rng.uniform(-120, 120)

        aim = self._aim(middle_unix_s, np.array([middle_unix_s]))
        if abs(90 - aim.alt_deg - zenith_deg) > 1:
            side = "beyond" if 90 - aim.alt_deg > zenith_deg else "within"
            raise ValueError(
                f"zenith_deg is {zenith_deg:g}, but at this site {self.source.name} stays {side} {90 - aim.alt_deg:.0f}"
            )
        n_trial = 40 if not settings.gamma_fraction else int(np.clip(settings.n_events / 10, 200, 2000))
        background_hz = sum(kind.triggers_hz(detector, aim, n_trial, rng) for kind in self._cosmic_rays)
        self.flux_crab = 1.0 if settings.flux_crab is None else settings.flux_crab
        crab_hz = 0.0
        if self.flux_crab and settings.gamma_fraction != 0:
            crab_hz = self._gammas.rate_hz(CRAB_FLUX) * detector.trigger_chance([self._gammas], aim, n_trial, rng)
        if (fraction := settings.gamma_fraction) is not None:
            self.flux_crab = float(f"{fraction / (1 - fraction) * background_hz / crab_hz:.3g}") if fraction else 0.0
        self._gamma_throws_hz = self._gammas.rate_hz(CRAB_FLUX * self.flux_crab)

        showers_hz = background_hz + crab_hz * self.flux_crab
        duration_s = settings.duration_s or (
            settings.n_events / showers_hz + settings.n_events * settings.dead_time_us * 1e-6
        )
        if duration_s > MAX_DURATION_S:
            raise ValueError(
                f"{settings.n_events} events take {duration_s / 3600:.1f} hours at {showers_hz:.3g} Hz, and a run "
                f"lasts at most {MAX_DURATION_S / 3600:g}; simulate several shorter runs"
            )
        self.start_unix_s = float(round(middle_unix_s - duration_s / 2))
        if self.track(np.array([self.start_unix_s + duration_s]))[0][0] < _LOWEST_ALT_DEG:
            raise ValueError(f"the source sets below {_LOWEST_ALT_DEG:g} deg; lower zenith_deg or shorten the run")
        self._pedestals_hz = settings.pedestal_fraction * showers_hz
        throws_hz = sum(kind.throws_hz for kind in self._cosmic_rays) + self._gamma_throws_hz
        longest_s = min(EVENTS_PER_CHUNK / showers_hz, MOST_THROWS_PER_CHUNK / throws_hz, _LONGEST_CHUNK_S)
        n_chunks = int(np.ceil(duration_s / longest_s))
        self._chunk_s = duration_s / n_chunks
        self.n_chunks = n_chunks if settings.duration_s else None

    def chunk(self, number: int, rng: Generator) -> Columns:
        start = self.start_unix_s + number * self._chunk_s
        middle = start + self._chunk_s / 2
        gamma_times = start + self._chunk_s * rng.random(rng.poisson(self._gamma_throws_hz * self._chunk_s))
        aim = self._aim(middle, gamma_times)
        gammas = self._detector.throw(self._gammas, len(gamma_times), aim, rng)
        gammas["trigger_time"] = gamma_times[gammas["shower_id"]]
        background = concatenate_rows(
            [kind.arrivals(self._detector, self._chunk_s, aim, rng) for kind in self._cosmic_rays]
        )
        background["trigger_time"] = start + self._chunk_s * rng.random(len(background["images"]))

        events = concatenate_rows([gammas, background, self._pedestals(number, like=background, rng=rng)])
        del events["shower_id"], events["reuse"]
        events = take_rows(events, np.argsort(events["trigger_time"]))
        is_shower = events["true_shower_primary_id"] != UNKNOWN
        events["event_type"] = np.where(is_shower, SHOWER_EVENT, PEDESTAL_EVENT).astype(np.int16)
        alt, az = events["pointing_alt"], events["pointing_az"] = self.track(events["trigger_time"])
        events["true_alt"], events["true_az"] = from_telescope_frame(
            events["true_fov_lon"], events["true_fov_lat"], alt, az
        )
        return events

    def track(self, unix_s: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The telescope's (alt, az) in degrees."""
        return horizontal(self.pointing, self._site, unix_s)

    def observation(self, duration_s: float, dead_s: float, primaries: Counter[int]) -> Observation:
        """`primaries` counts the recorded events."""
        return Observation(
            start_unix_s=self.start_unix_s,
            duration_s=duration_s,
            live_time_s=duration_s - dead_s,
            flux_crab=self.flux_crab,
            spectral_index=self._gammas.spectral_index,
            pointing=self.pointing,
            n_gammas=primaries[GAMMA],
            n_protons=primaries[PROTON],
            n_showers=primaries.total() - primaries[UNKNOWN],
        )

    def _aim(self, middle_unix_s: float, shower_unix_s: FloatArray) -> Aim:
        alt, az = self.track(np.array([middle_unix_s]))
        lon, lat = to_telescope_frame(*horizontal(self.source, self._site, shower_unix_s), *self.track(shower_unix_s))
        return Aim(float(alt[0]), float(az[0]), lon, lat)

    def _pedestals(self, number: int, like: Columns, rng: Generator) -> Columns:
        """At regular intervals, as a real camera takes them."""
        first, last = (int(np.ceil(edge * self._chunk_s * self._pedestals_hz)) for edge in (number, number + 1))
        events = self._detector.pedestals(last - first, rng)
        events["trigger_time"] = self.start_unix_s + np.arange(first, last) / (self._pedestals_hz or 1.0)
        return events | {
            name: np.full(last - first, np.nan if values.dtype.kind == "f" else UNKNOWN, values.dtype)
            for name, values in like.items()
            if name not in events
        }


def _source(settings: SimulationSettings) -> Target:
    if settings.ra_deg is None or settings.dec_deg is None:
        return Target(settings.source_name or SOURCE.name, SOURCE.ra_deg, SOURCE.dec_deg)
    name = settings.source_name or f"Simulated {settings.ra_deg:.2f}{settings.dec_deg:+.2f}"
    return Target(name, float(settings.ra_deg), float(settings.dec_deg))


def _wobble_position(source: Target, offset_deg: float, position_angle_deg: float) -> Target:
    angle = np.radians(position_angle_deg)
    east, north = offset_deg * np.sin(angle), offset_deg * np.cos(angle)
    dec, ra = from_telescope_frame(east, north, source.dec_deg, source.ra_deg)
    return Target("wobble position", float(ra), float(dec))
