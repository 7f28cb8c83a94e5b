"""A Monte Carlo production: one beam, a fixed pointing, and a count of everything thrown."""

import numpy as np
from numpy.random import Generator

from iact_assets.science.arrays import Columns
from iact_assets.science.camera import Camera
from iact_assets.science.events import SHOWER_EVENT
from iact_assets.science.file_facts import Production
from iact_assets.simulation.settings import SimulationSettings
from iact_assets.simulation.telescopes import Telescope
from iact_assets.simulation.throwing import EVENTS_PER_CHUNK, MOST_THROWS_PER_CHUNK, Aim, Detector, beam_for

_AZIMUTH_DEG = 180.0
_TRIAL_TRIGGERS = 20


class ProductionPlan:
    """Splits a production into chunks of equally many showers, which can be simulated in any order."""

    n_chunks = None

    def __init__(
        self, camera: Camera, telescope: Telescope, detector: Detector, settings: SimulationSettings, rng: Generator
    ) -> None:
        self.beam = beam_for(camera, telescope, settings)
        self._detector = detector
        zenith_deg = telescope.zenith_deg if settings.zenith_deg is None else settings.zenith_deg
        offset_deg = telescope.wobble_deg if settings.offset_deg is None else settings.offset_deg
        angle = np.radians(settings.wobble_angle_deg)
        lon_deg, lat_deg = (round(offset_deg * part, 12) for part in (np.cos(angle), np.sin(angle)))
        self.aim = Aim(90.0 - zenith_deg, _AZIMUTH_DEG, lon_deg, lat_deg)
        chance = detector.trigger_chance([self.beam], self.aim, _TRIAL_TRIGGERS, rng)
        self._showers_per_chunk = int(min(EVENTS_PER_CHUNK / chance, MOST_THROWS_PER_CHUNK) / self.beam.reuse) + 1

    def chunk(self, number: int, rng: Generator) -> Columns:
        events = self._detector.throw(self.beam, self._showers_per_chunk, self.aim, rng)
        events["shower_id"] += number * self._showers_per_chunk + 1
        n_events = len(events["shower_id"])
        return events | {
            "event_id": 100 * events["shower_id"] + events.pop("reuse"),
            "event_type": np.full(n_events, SHOWER_EVENT, np.int16),
            "pointing_alt": np.full(n_events, self.aim.alt_deg),
            "pointing_az": np.full(n_events, self.aim.az_deg),
        }

    def production(self, obs_id: int, n_showers: int) -> Production:
        beam = self.beam
        return Production(
            obs_id=obs_id,
            primary_id=beam.primary_id,
            n_thrown=n_showers * beam.reuse,
            energy_min_tev=beam.energy_tev[0],
            energy_max_tev=beam.energy_tev[1],
            spectral_index=beam.spectral_index,
            max_impact_m=beam.max_impact_m,
            viewcone_min_deg=0.0,
            viewcone_max_deg=beam.viewcone_deg,
        ).pointing_at(self.aim.alt_deg, self.aim.az_deg)
