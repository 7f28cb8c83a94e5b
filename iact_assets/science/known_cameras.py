"""The cameras that are built in, generated from their lattices."""

from functools import cache

import numpy as np

from iact_assets.science.arrays import IntArray
from iact_assets.science.camera import Camera

# For each lattice row from -15 to 15, the first and last column of each run of pixels.
# fmt: off
_TAIGA_ROWS = (
    (7, 8), (2, 3, 6, 10), (1, 12), (1, 14), (1, 14), (0, 13), (-2, 13), (-7, -6, -3, 13), (-8, 12), (-8, 12),
    (-8, 14), (-9, 14), (-11, 13), (-12, 13), (-12, 13), (-12, 12), (-13, 10), (-13, 9), (-13, 9), (-14, 9),
    (-14, 8), (-14, 8), (-15, 8), (-15, 7), (-13, 5), (-11, 4), (-11, 2), (-12, 1), (-12, -1), (-10, -6, -3, -2),
    (-8, -7),
)
# From row -16 to 15.
_TAIGA_595_ROWS = (
    (5, 6), (4, 8), (2, 10), (1, 12), (-1, 14), (-2, 14), (-4, 13), (-5, 13), (-7, 13), (-8, 12), (-10, 12), (-11, 12),
    (-11, 11), (-11, 11), (-12, 11), (-12, 10), (-12, 10), (-13, 12), (-13, 12), (-13, 11), (-14, 11), (-14, 11),
    (-14, 10), (-15, 8), (-15, 7), (-15, 5), (-16, -14, -11, 4), (-16, -15, -11, 2), (-12, 1), (-12, -1),
    (-10, -6, -3, -2), (-8, -7),
)
# fmt: on
_LST_MODULE = ((0, 0), (1, 0), (0, 1), (-1, 1), (-1, 0), (0, -1), (1, -1))
_LST_MODULE_STEPS = ((2, 1), (-1, 3))
_LST_OUTERMOST_MODULE = 73  # squared distance from the centre, in module spacings


@cache
def taiga_camera() -> Camera:
    """TAIGA-IACT01 with 560 pixels, in the frame of the collaboration's Monte Carlo."""
    return _taiga_camera("TAIGA", _TAIGA_ROWS, first_row=-15)


@cache
def taiga_595_camera() -> Camera:
    """The larger TAIGA camera. Text files list only lit pixels, so their reader needs the rest from here."""
    return _taiga_camera("TAIGA-595", _TAIGA_595_ROWS, first_row=-16)


@cache
def lst_camera() -> Camera:
    """CTAO's Large-Sized Telescope: 265 modules of 7 pixels."""
    span = range(-10, 11)
    modules = np.array([(a, b) for a in span for b in span if a * a + a * b + b * b <= _LST_OUTERMOST_MODULE])
    cells = (modules @ np.array(_LST_MODULE_STEPS))[:, None] + np.array(_LST_MODULE)
    return _hexagonal_camera(
        "LST", cells.reshape(-1, 2), pitch_m=0.05, turn_deg=100.893, focal_lengths_m=(28.0, 29.30565)
    )


def known_cameras() -> dict[str, Camera]:
    """By lower-case name."""
    return {camera.name.lower(): camera for camera in (taiga_camera(), lst_camera())}


def known_type_of(camera: Camera) -> Camera | None:
    """The built-in camera of the same telescope type, whatever the name or pixel order."""
    return next((known for known in known_cameras().values() if camera.pixel_order_in(known) is not None), None)


def _taiga_camera(name: str, rows: tuple[tuple[int, ...], ...], first_row: int) -> Camera:
    cells = [
        (column, row)
        for row, runs in enumerate(rows, start=first_row)
        for first, last in zip(runs[::2], runs[1::2], strict=True)
        for column in range(first, last + 1)
    ]
    return _hexagonal_camera(name, np.array(cells), pitch_m=0.03, turn_deg=0.0, focal_lengths_m=(4.75, 4.75))


def _hexagonal_camera(
    name: str, cells: IntArray, pitch_m: float, turn_deg: float, focal_lengths_m: tuple[float, float]
) -> Camera:
    positions = pitch_m * (cells[:, 0] + cells[:, 1] * np.exp(1j * np.pi / 3)) * np.exp(1j * np.radians(turn_deg))
    return Camera.from_positions(name, positions.real, positions.imag, *focal_lengths_m)
