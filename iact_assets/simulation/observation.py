"""An observed run: a source and cosmic rays arrive at their own rates while the telescope tracks a wobble position."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from iact_assets.science.arrays import Columns, FloatArray, concatenate_rows, take_rows
from iact_assets.science.camera import Camera
from iact_assets.science.columns import UNKNOWN
from iact_assets.science.directions import from_telescope_frame, to_telescope_frame
from iact_assets.science.events import PEDESTAL_EVENT, SHOWER_EVENT
from iact_assets.science.file_facts import Target
from iact_assets.simulation.exposure import pedestal_images
from iact_assets.simulation.settings import MAX_DURATION_S, SimulationSettings
from iact_assets.simulation.sky import horizontal, time_at_zenith
from iact_assets.simulation.telescopes import Telescope
from iact_assets.simulation.throwing import EVENTS_PER_CHUNK, MOST_THROWS_PER_CHUNK, Aim, Beam, Detector, beam_for

SOURCE = Target("Simulated Crab", ra_deg=83.6331, dec_deg=22.0145)
CRAB_INDEX, CRAB_FLUX = -2.62, 2.83e-7
"""HEGRA's spectrum, per TeV, m^2 and s at 1 TeV."""
PROTON_INDEX, PROTON_FLUX = -2.62, 9.8e-2
"""The spectrum that CTAO's response functions assume, per TeV, m^2, s and sr at 1 TeV."""

_FIRST_NIGHT_UNIX_S = 1_637_366_400.0  # 20 November 2021; the Crab is up at night for the months that follow
_N_NIGHTS = 60
# Soft cosmic rays seldom trigger, so they are reused most: (lowest energy over the range's, reuse).
_COSMIC_RAY_BANDS = ((1, 400), (4, 80), (16, 25))
_LOWEST_ALT_DEG = 20.0
_LONGEST_CHUNK_S = 60.0


@dataclass(frozen=True)
class Observation:
    """What a run turned out to be. There is no dead time, so the live time is also the time on the clock."""

    start_unix_s: float
    live_time_s: float
    flux_crab: float
    spectral_index: float
    pointing: Target
    n_gammas: int
    n_protons: int


class ObservationPlan:
    """Splits a run into chunks of equal time, which can be simulated in any order."""

    def __init__(
        self, camera: Camera, telescope: Telescope, detector: Detector, settings: SimulationSettings, rng: Generator
    ) -> None:
        self._detector, self._site = detector, telescope.site
        index = CRAB_INDEX if settings.spectral_index is None else settings.spectral_index
        beamed = replace(settings, duration_s=None, flux_crab=None, gamma_fraction=None, offset_deg=None)
        # Reuse would bunch the source's events. Cosmic rays get a new direction each time, which parts them.
        source = replace(beamed, particle="gamma", spectral_index=index, point_like=True, viewcone_deg=None, reuse=1)
        cosmic = replace(beamed, particle="proton", spectral_index=PROTON_INDEX, point_like=False, energy_tev=None)
        self._gammas = beam_for(camera, telescope, source)
        self._protons = _energy_bands(beam_for(camera, telescope, cosmic), settings.reuse)

        zenith_deg = telescope.zenith_deg if settings.zenith_deg is None else settings.zenith_deg
        offset_deg = telescope.wobble_deg if settings.offset_deg is None else settings.offset_deg
        self.pointing = _wobble_position(offset_deg, settings.wobble_angle_deg)
        night = _FIRST_NIGHT_UNIX_S + 86_400 * int(rng.integers(_N_NIGHTS))
        middle_unix_s = time_at_zenith(self.pointing, self._site, zenith_deg, night) + rng.uniform(-120, 120)

        aim = self._aim(middle_unix_s, np.array([middle_unix_s]))
        if 90 - aim.alt_deg > zenith_deg + 1:
            raise ValueError(
                f"zenith_deg is {zenith_deg:g}, but at this site the Crab stays beyond {90 - aim.alt_deg:.0f}"
            )
        n_trial = 40 if not settings.gamma_fraction else int(np.clip(settings.n_events / 10, 200, 2000))
        proton_throws_hz = sum(beam.rate_hz(PROTON_FLUX) for beam in self._protons)
        protons_hz = proton_throws_hz * detector.trigger_chance(self._protons, aim, n_trial, rng)
        self.flux_crab = 1.0 if settings.flux_crab is None else settings.flux_crab
        crab_hz = 0.0
        if self.flux_crab and settings.gamma_fraction != 0:
            crab_hz = self._gammas.rate_hz(CRAB_FLUX) * detector.trigger_chance([self._gammas], aim, n_trial, rng)
        if (fraction := settings.gamma_fraction) is not None:
            self.flux_crab = float(f"{fraction / (1 - fraction) * protons_hz / crab_hz:.3g}") if fraction else 0.0
        self._gamma_throws_hz = self._gammas.rate_hz(CRAB_FLUX * self.flux_crab)

        showers_hz = protons_hz + crab_hz * self.flux_crab
        duration_s = settings.duration_s or settings.n_events / showers_hz
        if duration_s > MAX_DURATION_S:
            raise ValueError(
                f"{settings.n_events} events take {duration_s / 3600:.1f} hours at {showers_hz:.3g} Hz, and a run "
                f"lasts at most {MAX_DURATION_S / 3600:g}; simulate several shorter runs"
            )
        self.start_unix_s = float(round(middle_unix_s - duration_s / 2))
        if self.track(np.array([self.start_unix_s + duration_s]))[0][0] < _LOWEST_ALT_DEG:
            raise ValueError(f"the source sets below {_LOWEST_ALT_DEG:g} deg; lower zenith_deg or shorten the run")
        self._pedestals_hz = settings.pedestal_fraction * showers_hz
        throws_hz = proton_throws_hz + self._gamma_throws_hz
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
        protons = concatenate_rows(
            [
                self._detector.throw(
                    beam, rng.poisson(beam.rate_hz(PROTON_FLUX) * self._chunk_s / beam.reuse), aim, rng
                )
                for beam in self._protons
            ]
        )
        protons["trigger_time"] = start + self._chunk_s * rng.random(len(protons["images"]))

        events = concatenate_rows([gammas, protons, self._pedestals(number, like=protons, rng=rng)])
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

    def observation(self, live_time_s: float, n_gammas: int, n_protons: int) -> Observation:
        index = self._gammas.spectral_index
        return Observation(self.start_unix_s, live_time_s, self.flux_crab, index, self.pointing, n_gammas, n_protons)

    def _aim(self, middle_unix_s: float, shower_unix_s: FloatArray) -> Aim:
        alt, az = self.track(np.array([middle_unix_s]))
        lon, lat = to_telescope_frame(*horizontal(SOURCE, self._site, shower_unix_s), *self.track(shower_unix_s))
        return Aim(float(alt[0]), float(az[0]), lon, lat)

    def _pedestals(self, number: int, like: Columns, rng: Generator) -> Columns:
        """At regular intervals, as a real camera takes them."""
        first, last = (int(np.ceil(edge * self._chunk_s * self._pedestals_hz)) for edge in (number, number + 1))
        unknown = {
            name: np.full(last - first, np.nan if values.dtype.kind == "f" else UNKNOWN, values.dtype)
            for name, values in like.items()
        }
        return unknown | {
            "images": pedestal_images(last - first, self._detector.electronics, rng),
            "trigger_time": self.start_unix_s + np.arange(first, last) / (self._pedestals_hz or 1.0),
        }


def _energy_bands(beam: Beam, fixed_reuse: int | None) -> list[Beam]:
    edges = [*(factor * beam.energy_tev[0] for factor, _ in _COSMIC_RAY_BANDS), beam.energy_tev[1]]
    return [
        replace(beam, energy_tev=band, reuse=fixed_reuse or reuse)
        for band, (_, reuse) in zip(pairwise(edges), _COSMIC_RAY_BANDS, strict=True)
    ]


def _wobble_position(offset_deg: float, position_angle_deg: float) -> Target:
    angle = np.radians(position_angle_deg)
    east, north = offset_deg * np.sin(angle), offset_deg * np.cos(angle)
    dec, ra = from_telescope_frame(east, north, SOURCE.dec_deg, SOURCE.ra_deg)
    return Target("wobble position", float(ra), float(dec))
