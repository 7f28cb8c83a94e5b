"""How the electrons of an average cascade spread their Cherenkov light, tabulated once.

Electron energies follow Nerling et al. (2006) and their angles Hillas (1982). Each electron's cone is
folded with those angles, which gives the light pool its plateau and its edge.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import i0e, i1e

from iact_assets.science.arrays import FloatArray
from iact_assets.simulation.atmosphere import REFRACTIVITY_CM3_G, density_at

HEIGHT_STEP_M, N_HEIGHTS = 1000.0, 26
FIRST_AGE, AGE_STEP, N_AGES = 0.3, 0.15, 10
FIRST_ENERGY_GEV, ENERGY_FACTOR, N_ENERGIES = 0.2, 3.0, 6
ANGLE_STEP, N_ANGLES = 1 / 16, 256
"""Angles to the cascade's axis are in units of the local Cherenkov angle."""
ENVELOPE_CORE = 1.5

ANGLE_OFFSET_CORRELATION = 0.7
"""Electrons that have strayed from the axis also point away from it."""
_ELECTRON_MASS_MEV = 0.511
_SCATTERING_MEV = 21.0
# Scattering has a sharper core and longer tails than one Gaussian: (share, variance over the mean variance).
_SCATTERING_MIXTURE = ((0.3, 0.15), (0.5, 0.75), (0.2, 2.9))
_SCATTERING_SCALE = 0.9
_LATERAL_SCALE = 0.8


class LightTables(NamedTuple):
    """One row per height, age and cascade energy, in that order; one column per angle."""

    radiating_share: FloatArray
    """Light per electron, over that of a particle far above the Cherenkov threshold. Shape (n_rows,)."""
    envelope: FloatArray
    """A row's density never exceeds this over (ENVELOPE_CORE + squared angle). Shape (n_rows,)."""
    density: FloatArray
    """Share of the light per solid angle."""
    log_offset_mean: FloatArray
    """The electrons seen at this angle lie about the axis in Gaussians of log-normal width, in radiation lengths."""
    log_offset_std: FloatArray


@cache
def light_tables() -> LightTables:
    energy_mev = np.geomspace(1, 1e5, 41)
    heights_m = (np.arange(N_HEIGHTS) + 0.5) * HEIGHT_STEP_M
    cherenkov_rad = np.sqrt([2 * REFRACTIVITY_CM3_G * density_at(height) for height in heights_m])[:, None]
    squared_cone = np.maximum(1 - (_ELECTRON_MASS_MEV / energy_mev / cherenkov_rad) ** 2, 0)
    light = squared_cone[:, None] * _electron_spectra(energy_mev)

    # Axes from here on: height, electron energy, mixture component, angle.
    shares, variances = np.transpose(_SCATTERING_MIXTURE)
    variance = (_scattering_variance(energy_mev) / cherenkov_rad**2)[..., None, None] * variances[:, None]
    variance += ANGLE_STEP**2
    cone = np.sqrt(squared_cone)[..., None, None]
    angle = np.arange(N_ANGLES) * ANGLE_STEP
    alignment = np.maximum(angle * cone / variance, 1e-6)
    ring = shares[:, None] * np.exp(-((angle - cone) ** 2) / (2 * variance)) * i0e(alignment) / (2 * np.pi * variance)
    sideways = cone**2 * i1e(alignment) / i0e(alignment) / alignment
    offset_variance = ANGLE_OFFSET_CORRELATION**2 * sideways + (1 - ANGLE_OFFSET_CORRELATION**2) * variance
    log_offset = np.log(_LATERAL_SCALE * np.sqrt(offset_variance) * cherenkov_rad[..., None, None])

    total, first, second = (light @ (ring * log_offset**power).sum(axis=2) + 1e-30 for power in range(3))
    share = light.sum(axis=2)
    density = total / (share[..., None] + 1e-12)
    density[..., -2:] = 0
    spread = np.sqrt(np.maximum(second / total - (first / total) ** 2, 0))
    by_angle = (table.reshape(-1, N_ANGLES).astype(np.float32) for table in (density, first / total, spread))
    envelope = (density * (ENVELOPE_CORE + (angle + ANGLE_STEP) ** 2)).max(axis=-1)
    return LightTables(share.ravel().astype(np.float32), envelope.ravel().astype(np.float32), *by_angle)


def _electron_spectra(energy_mev: FloatArray) -> FloatArray:
    """Share of the electrons at each of the log-spaced energies; one row per age and cascade energy."""
    age = (FIRST_AGE + AGE_STEP * np.arange(N_AGES))[:, None, None]
    cascade_mev = 1e3 * FIRST_ENERGY_GEV * ENERGY_FACTOR ** np.arange(N_ENERGIES)[:, None]
    spectra = energy_mev / (energy_mev + 6.425 - 1.532 * age) / (energy_mev + 168.17 - 42.14 * age) ** age
    spectra = spectra * np.maximum(1 - energy_mev / cascade_mev, 0)
    return (spectra / spectra.sum(axis=2, keepdims=True)).reshape(-1, len(energy_mev))


def _scattering_variance(energy_mev: FloatArray) -> FloatArray:
    """Of an electron's angle to the axis, in one projection, in rad^2."""
    scaled = energy_mev / 1150
    mean_w = 0.0054 * energy_mev * (1 + scaled) / (1 + 13 * scaled + 8.3 * scaled**2)
    return mean_w * (_SCATTERING_SCALE * _SCATTERING_MEV / energy_mev) ** 2 / 2
