"""The charged particles that an observed run can hold, and their spectra."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from iact_assets.science.arrays import Columns, FloatArray, concatenate_rows, take_rows
from iact_assets.science.camera import Camera
from iact_assets.simulation.settings import SimulationSettings
from iact_assets.simulation.telescopes import Telescope
from iact_assets.simulation.throwing import Aim, Detector, beam_for

# Soft cosmic rays seldom trigger, so they are reused most: (lowest energy over the range's, reuse).
_BANDS = ((1, 400), (4, 80), (16, 25))
_BUMP_LOG10_TEV, _BUMP_WIDTH = -0.101, 0.741


@dataclass(frozen=True)
class Spectrum:
    """A power law, per TeV, m^2, s and sr at 1 TeV. Electrons have a bump on top."""

    flux: float
    index: float
    bump: float = 0.0

    def excess(self, energy_tev: FloatArray) -> FloatArray:
        """The flux over that of the power law."""
        gauss = np.exp(-0.5 * ((np.log10(energy_tev) - _BUMP_LOG10_TEV) / _BUMP_WIDTH) ** 2)
        return 1 + self.bump * np.expm1(gauss)

    @property
    def highest_excess(self) -> float:
        return float(self.excess(np.array([10**_BUMP_LOG10_TEV]))[0])


SPECTRA = {
    "proton": Spectrum(9.8e-2, -2.62),
    "helium": Spectrum(7.19e-2, -2.64),
    "electron": Spectrum(2.385e-5, -3.43, bump=1.95),
}
"""Protons and electrons as CTAO's response functions assume them; helium from Bernloehr et al. 2013."""


class CosmicRays:
    """One kind of particle, arriving from all over the view cone."""

    def __init__(self, camera: Camera, telescope: Telescope, settings: SimulationSettings) -> None:
        """`settings` is that of a production of this particle; its energies and spectrum are not used."""
        self._spectrum = SPECTRA[settings.particle]
        beam = beam_for(camera, telescope, replace(settings, spectral_index=self._spectrum.index, energy_tev=None))
        edges = [*(factor * beam.energy_tev[0] for factor, _ in _BANDS), beam.energy_tev[1]]
        self._beams = [
            replace(beam, energy_tev=band, reuse=settings.reuse or reuse)
            for band, (_, reuse) in zip(pairwise(edges), _BANDS, strict=True)
        ]
        # A bump is made by throwing too many, and dropping some.
        self._thrown_flux = self._spectrum.flux * self._spectrum.highest_excess
        self.throws_hz = sum(beam.rate_hz(self._thrown_flux) for beam in self._beams)

    def triggers_hz(self, detector: Detector, aim: Aim, n_triggers: int, rng: Generator) -> float:
        """From a short trial. Too high for a spectrum with a bump, by its `highest_excess` at most."""
        return self.throws_hz * detector.trigger_chance(self._beams, aim, n_triggers, rng)

    def arrivals(self, detector: Detector, duration_s: float, aim: Aim, rng: Generator) -> Columns:
        """The events that trigger in that time."""
        events = concatenate_rows(
            [
                detector.throw(beam, rng.poisson(beam.rate_hz(self._thrown_flux) * duration_s / beam.reuse), aim, rng)
                for beam in self._beams
            ]
        )
        if not self._spectrum.bump:
            return events
        kept_share = self._spectrum.excess(events["true_energy"]) / self._spectrum.highest_excess
        return take_rows(events, rng.random(len(kept_share)) < kept_share)
