"""The grid of pointings, sky noise and light on which simulations are measured, and a run's place in it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from iact_assets.analysis.errors import MissingInputError

NOISE_STEP, LIGHT_STEP, DEAD_STEP = 1.1, 0.8, 0.02
SAME_NOISE = 1.04
SAME_OFFSET_DEG = 0.1
_QUIETEST = 1 / 1.2
_BEYOND_LAST_NODE = 0.05
"""In the logarithm of the airmass: 4 deg at a zenith angle of 35 deg, and 2 deg at 55."""
_ON_NODE = 0.01


@dataclass(frozen=True)
class Group:
    """Simulations of one primary with one pointing, either diffuse or all at one camera offset.

    `offsets_deg` is the thrown range, and `noise_pe` that of the quietest file, None if the images came cleaned.
    """

    primary_id: int
    zenith_deg: float
    azimuth_deg: float
    is_diffuse: bool
    offsets_deg: tuple[float, float]
    energies_tev: tuple[float, float]
    noise_pe: float | None
    n_images: int
    key: str
    """Changes with its files."""


@dataclass(frozen=True)
class Sky:
    """What the simulations must match. `pedestal_pe` is None without pedestals, and 0 if cleaning ignores it."""

    zenith_deg: float
    azimuth_deg: float
    zenith_range_deg: tuple[float, float]
    noise_pe: float | None
    dead_share: float = 0.0
    pedestal_pe: float | None = None
    noise_shape: tuple[float, float] | None = None
    """The mean of a dark pixel in units of its noise, and the skewness."""
    light: float = 1.0


@dataclass(frozen=True)
class Node:
    """A group's images under other conditions."""

    group: Group
    noise_step: int = 0
    light_step: int = 0
    dead_share: float = 0.0
    pedestal_pe: float | None = None
    noise_shape: tuple[float, float] | None = None
    """None keeps that of the simulations."""

    @property
    def light(self) -> float:
        return LIGHT_STEP**self.light_step

    @property
    def noise_pe(self) -> float | None:
        return self.group.noise_pe and self.group.noise_pe * NOISE_STEP**self.noise_step

    @property
    def is_as_simulated(self) -> bool:
        return self == Node(self.group)


class Corner(NamedTuple):
    weight: float
    node: Node


def log_airmass(zenith_deg: float) -> float:
    return -math.log(max(math.cos(math.radians(zenith_deg)), 0.01))


def gamma_corners(groups: Sequence[Group], sky: Sky, offset_deg: float | None, max_gap_deg: float) -> list[Corner]:
    """From diffuse gammas, or point-like ones at the source's offset: those closer in zenith, then the more numerous.

    Raises MissingInputError, with the cause, if the simulations do not cover the run.
    """
    diffuse = [group for group in groups if group.is_diffuse]
    point_like = [group for group in groups if not group.is_diffuse]
    if offset_deg is None:
        first = [group for group in point_like if group.offsets_deg == point_like[0].offsets_deg]
        return corners(diffuse or first, sky, max_gap_deg)
    kinds = (
        [group for group in diffuse if group.offsets_deg[0] <= offset_deg <= group.offsets_deg[1]],
        [group for group in point_like if abs(group.offsets_deg[0] - offset_deg) <= SAME_OFFSET_DEG],
    )
    found, cause = [], MissingInputError(f"no gammas were simulated at the source's offset of {offset_deg:.2f} deg")
    for kind in filter(None, kinds):
        try:
            found.append(corners(kind, sky, max_gap_deg))
        except MissingInputError as missing:
            cause = missing
    if not found:
        raise cause

    def cost(choice: list[Corner]) -> tuple[int, float]:
        distance_deg = sum(weight * abs(node.group.zenith_deg - sky.zenith_deg) for weight, node in choice)
        return round(distance_deg / 5), -min(_n_images_near(node.group, offset_deg) for _, node in choice)

    return min(found, key=cost)


def corners(groups: Sequence[Group], sky: Sky, max_gap_deg: float, *, by_airmass: bool = False) -> list[Corner]:
    """The nodes around a run, with weights that are linear in the logarithms of airmass, noise and light.

    `by_airmass` makes them linear in the airmass itself, as the logarithm of a rate above a fixed intensity is.
    """
    found = []
    for zenith_weight, group in _pointings_around(groups, sky, max_gap_deg, by_airmass):
        if group.noise_pe is None:
            if abs(math.log(sky.light)) > -math.log(LIGHT_STEP):
                raise MissingInputError(f"cleaned simulations cannot be matched to {sky.light:.0%} of the light")
            found.append(Corner(zenith_weight, Node(group)))
            continue
        ratio = (sky.noise_pe or group.noise_pe) / group.noise_pe
        if ratio < _QUIETEST:
            raise MissingInputError(f"the simulations are noisier than the run: {group.noise_pe:.2f} p.e. in a pixel")
        noises = _steps_around(math.log(ratio if ratio > SAME_NOISE else 1, NOISE_STEP))
        lights = _steps_around(math.log(min(sky.light, 1), LIGHT_STEP))
        node = Node(group, dead_share=round(sky.dead_share / DEAD_STEP) * DEAD_STEP)
        if node.dead_share or sky.pedestal_pe:  # a value of 0 only tells cleaning which pixels are dead
            node = replace(node, pedestal_pe=sky.pedestal_pe)
        shape = sky.noise_shape and (round(sky.noise_shape[0], 1), round(sky.noise_shape[1] * 25) / 25)
        for (noise_weight, noise), (light_weight, light) in product(noises, lights):
            moved = replace(node, noise_step=noise, light_step=light, noise_shape=shape if noise else None)
            found.append(Corner(zenith_weight * noise_weight * light_weight, moved))
    return found


def _pointings_around(
    groups: Sequence[Group], sky: Sky, max_gap_deg: float, by_airmass: bool
) -> list[tuple[float, Group]]:
    """The nearest on the sky below the run and above it, or one that the run is all but on."""
    zeniths = sorted({group.zenith_deg for group in groups})
    low, high = sky.zenith_range_deg
    uncovered = MissingInputError(
        f"the simulations do not cover a zenith angle of {sky.zenith_deg:.0f} deg: they are at "
        f"{', '.join(f'{zenith:g}' for zenith in zeniths) or 'no known pointing'}"
    )
    if not groups or not (
        log_airmass(zeniths[0]) - 2 * _BEYOND_LAST_NODE <= log_airmass(low)
        and log_airmass(high) <= log_airmass(zeniths[-1]) + 2 * _BEYOND_LAST_NODE
    ):
        raise uncovered

    def apart(group: Group) -> float:
        first, second, turn = map(math.radians, (group.zenith_deg, sky.zenith_deg, group.azimuth_deg - sky.azimuth_deg))
        return -math.cos(first) * math.cos(second) - math.sin(first) * math.sin(second) * math.cos(turn)

    def ahead(group: Group) -> float:
        return log_airmass(group.zenith_deg) - log_airmass(sky.zenith_deg)

    ordered = sorted(groups, key=apart)
    if abs(ahead(ordered[0])) <= _ON_NODE:
        return [(1.0, ordered[0])]
    for below, above in product([g for g in ordered if ahead(g) <= 0], [g for g in ordered if ahead(g) > 0]):
        if above.zenith_deg - below.zenith_deg <= max_gap_deg:
            up, down = (math.expm1(ahead(group)) if by_airmass else ahead(group) for group in (above, below))
            share = up / (up - down)
            return [(weight, group) for weight, group in ((share, below), (1 - share, above)) if weight > 0]
    for group in ordered:
        if abs(ahead(group)) <= _BEYOND_LAST_NODE:
            return [(1.0, group)]
    raise uncovered


def _steps_around(place: float) -> list[tuple[float, int]]:
    below, share = math.floor(place), place % 1
    return [(1.0, round(place))] if not 0.1 < share < 0.9 else [(1 - share, below), (share, below + 1)]


def _n_images_near(group: Group, offset_deg: float) -> float:
    """Roughly, in the ring that a source's response is read from."""
    return group.n_images * (min(1, 2 * (offset_deg / group.offsets_deg[1]) ** 2) if group.is_diffuse else 1)
