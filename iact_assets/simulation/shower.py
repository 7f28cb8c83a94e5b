"""Develops one air shower into emitters of light. Primaries differ only in the first particle.

Hadrons, muons and the leading electrons and photons are followed one by one. Softer electrons and photons
start average cascades.
"""

import math

import numpy as np
from numba import njit
from numpy.random import Generator

from iact_assets.science.arrays import FloatArray
from iact_assets.simulation.atmosphere import RADIATION_LENGTH_G_CM2, TOP_M
from iact_assets.simulation.emitters import (
    CRITICAL_ENERGY_GEV,
    Axis,
    Emitters,
    Particle,
    add_cascade,
    add_track,
    child,
    depth_along,
    moved,
    weighted,
    z_at,
)

PHOTON, ELECTRON, POSITRON, NUCLEON, PION, NEUTRAL_PION, MUON, ALPHA = range(8)

_ELECTRON_GEV, _MUON_GEV, _PION_GEV = 0.000511, 0.1057, 0.1396
_PION_DECAY_M = 7.8
_MUON_DECAY_M = 659.0
_MUON_STEP_M = 1000.0
_MUON_LOSS_GEV_CM2_G = 0.0022
_SCATTERING_GEV = 0.0136
_BENDING_GEV_PER_M = 0.3 * 30e-6  # a geomagnetic field of 30 microtesla across the axis
_MEAN_TRANSVERSE_GEV = 0.42
_FAINTEST_GEV = 0.1
_SLOWEST_HADRON_GEV = 3.5  # below it, neither the hadron nor its muon shines
_BRANCHES = 6
_STEEPEST_SLOPE = 0.35
_THINNING = 1 / 200


@njit(cache=True, fastmath=True)
def develop_shower(
    emitters: Emitters,
    axis: Axis,
    kind: int,
    energy_gev: float,
    resolved_gev: float,
    radiating_share: FloatArray,
    rng: Generator,
) -> None:
    """Refills `emitters`. The telescope cannot make out a cascade below `resolved_gev`, so those are thinned."""
    emitters.counts[:] = 0
    thinned_gev = max(_THINNING * energy_gev, resolved_gev)
    n_primaries = 1
    if kind == ALPHA:  # superposition: four nucleons that share the energy
        kind, n_primaries, energy_gev = NUCLEON, 4, energy_gev / 4
    followed_gev = max(0.2 * energy_gev * min(energy_gev / 1000, 1.0) ** 0.4, 0.7)
    top = (TOP_M - axis.site_height_m) / axis.cos_zenith
    stack = [Particle(kind, energy_gev, 1.0, 0.0, 0.0, top, 0.0, 0.0, 0.0)] * n_primaries
    while stack:
        particle = stack.pop()
        if particle.z <= 0 or particle.slope_x**2 + particle.slope_y**2 > _STEEPEST_SLOPE**2:
            continue
        if particle.kind == PHOTON:
            particle = _after(particle, axis, 9 / 7 * RADIATION_LENGTH_G_CM2 * rng.standard_exponential())
            if particle.energy_gev > followed_gev:
                share = 0.01 + 0.98 * rng.random()
                stack.append(child(particle, ELECTRON, share * particle.energy_gev))
                stack.append(child(particle, POSITRON, (1 - share) * particle.energy_gev))
            else:
                add_cascade(emitters, axis, particle, 0.1, radiating_share, rng)
        elif particle.kind in (ELECTRON, POSITRON):
            particle = _radiate(emitters, stack, axis, particle, followed_gev, rng)
            if particle.energy_gev > _FAINTEST_GEV:
                add_cascade(emitters, axis, particle, 0.6, radiating_share, rng)
        elif particle.kind == NEUTRAL_PION:
            _decay_to_photons(stack, particle, rng)
        elif particle.kind == MUON:
            _follow_muon(emitters, axis, particle, rng)
        else:
            _follow_hadron(stack, axis, particle, thinned_gev, rng)


@njit(cache=True, fastmath=True)
def _after(particle: Particle, axis: Axis, air_g_cm2: float) -> Particle:
    return moved(particle, min(z_at(axis, depth_along(axis, particle.z) + air_g_cm2), particle.z))


@njit(cache=True, fastmath=True, inline="always")
def _step(
    emitters: Emitters, axis: Axis, particle: Particle, end_z: float, mass_gev: float, charge: int, rng: Generator
) -> tuple[Particle, float]:
    """Moves a shining particle to `end_z`, scattered and bent. Also returns the air it crossed."""
    air = max(depth_along(axis, end_z) - depth_along(axis, particle.z), 0.0)
    scatter = _SCATTERING_GEV / particle.energy_gev * math.sqrt(air / RADIATION_LENGTH_G_CM2)
    bend = charge * _BENDING_GEV_PER_M * min(particle.z - end_z, 5000.0) / particle.energy_gev
    add_track(emitters, axis, particle, end_z, mass_gev, scatter)
    kick_x, kick_y = scatter * rng.standard_normal(), scatter * rng.standard_normal() + bend
    return child(moved(particle, end_z), particle.kind, particle.energy_gev, kick_x, kick_y), air


@njit(cache=True, fastmath=True)
def _radiate(
    emitters: Emitters, stack: list[Particle], axis: Axis, electron: Particle, followed_gev: float, rng: Generator
) -> Particle:
    """Bremsstrahlung until the electron is soft. Three photons per radiation length take a third each, on average."""
    charge = 1 if electron.kind == POSITRON else -1
    while electron.energy_gev > followed_gev and electron.z > 0:
        end_z = _after(electron, axis, RADIATION_LENGTH_G_CM2 / 3 * rng.standard_exponential()).z
        electron, air = _step(emitters, axis, electron, end_z, _ELECTRON_GEV, charge, rng)
        energy = electron.energy_gev - CRITICAL_ENERGY_GEV * air / RADIATION_LENGTH_G_CM2
        radiated = energy * rng.random() ** 2
        if radiated > max(_FAINTEST_GEV, 0.1 * followed_gev):
            stack.append(child(electron, PHOTON, radiated))
            energy -= radiated
        electron = child(electron, electron.kind, energy)
    return electron


@njit(cache=True, fastmath=True)
def _decay_to_photons(stack: list[Particle], pion: Particle, rng: Generator) -> None:
    share = rng.random()
    transverse_gev = _PION_GEV * math.sqrt(share * (1 - share))
    for energy, sign in ((share * pion.energy_gev, 1), ((1 - share) * pion.energy_gev, -1)):
        if energy > _FAINTEST_GEV:
            stack.append(_kicked(pion, PHOTON, energy, sign * transverse_gev, 1e3 * share))


@njit(cache=True, fastmath=True)
def _kicked(parent: Particle, kind: int, energy_gev: float, transverse_gev: float, turns: float) -> Particle:
    angle, azimuth = transverse_gev / energy_gev, 2 * np.pi * turns
    return child(parent, kind, energy_gev, angle * math.cos(azimuth), angle * math.sin(azimuth))


@njit(cache=True, fastmath=True)
def _follow_muon(emitters: Emitters, axis: Axis, muon: Particle, rng: Generator) -> None:
    """A thinned muon stands for a whole number of them."""
    muon = weighted(muon, float(int(muon.weight + rng.random())))
    charge = 1 if rng.random() < 0.5 else -1
    decay_z = max(muon.z - _MUON_DECAY_M * muon.energy_gev / _MUON_GEV * rng.standard_exponential(), 0.0)
    while muon.z > decay_z and muon.energy_gev > _SLOWEST_HADRON_GEV:
        end_z = max(muon.z - max(_MUON_STEP_M, muon.z / 2), decay_z)
        muon, air = _step(emitters, axis, muon, end_z, _MUON_GEV, charge, rng)
        muon = child(muon, MUON, muon.energy_gev - _MUON_LOSS_GEV_CM2_G * air)


@njit(cache=True, fastmath=True)
def _follow_hadron(stack: list[Particle], axis: Axis, hadron: Particle, thinned_gev: float, rng: Generator) -> None:
    """To its decay or its next collision, which shares its energy by random splitting, after Hillas."""
    energy = hadron.energy_gev
    free_path = (88.0 if hadron.kind == NUCLEON else 118.0) - 2.7 * math.log(max(energy / 100, 1.0))
    collided = _after(hadron, axis, free_path * rng.standard_exponential())
    if hadron.kind == PION:
        decay_z = hadron.z - _PION_DECAY_M * energy / _PION_GEV * rng.standard_exponential()
        if decay_z > collided.z:
            stack.append(_kicked(moved(hadron, decay_z), MUON, energy * rng.uniform(0.57, 1), 0.024, rng.random()))
            return
    if collided.z <= 0:
        return

    leading = energy * rng.random()
    exchanges_charge = hadron.kind == PION and rng.random() < 0.2
    _emit(stack, collided, NEUTRAL_PION if exchanges_charge else hadron.kind, leading, thinned_gev, rng)
    unshared = energy - leading
    for branches_left in range(_BRANCHES, 0, -1):
        branch = unshared * (1 - rng.random() ** (1 / (branches_left - 1)) if branches_left > 1 else 1.0)
        unshared -= branch
        while branch > 2 * _PION_GEV:
            taken = branch * rng.random()
            branch -= taken
            _emit(stack, collided, NEUTRAL_PION if rng.random() < 1 / 3 else PION, taken, thinned_gev, rng)


@njit(cache=True, fastmath=True, inline="always")
def _emit(
    stack: list[Particle], parent: Particle, kind: int, energy_gev: float, thinned_gev: float, rng: Generator
) -> None:
    """A soft secondary survives by chance and then carries the weight of those that did not."""
    if energy_gev < (2 * _PION_GEV if kind == NEUTRAL_PION else _SLOWEST_HADRON_GEV):
        return
    chance = min(energy_gev * parent.weight / thinned_gev, 1.0)
    if chance == 1 or rng.random() < chance:
        transverse_gev = _MEAN_TRANSVERSE_GEV / 2 * (rng.standard_exponential() + rng.standard_exponential())
        stack.append(weighted(_kicked(parent, kind, energy_gev, transverse_gev, rng.random()), parent.weight / chance))
