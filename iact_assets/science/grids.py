"""Hexagonal and square cameras on square grids, without resampling."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from scipy.spatial import KDTree

from iact_assets.science.arrays import BoolArray, FloatArray, IntArray
from iact_assets.science.camera import Camera

Layout = Literal["oblique", "shifted"]
_MIN_SHARE_KEPT_BY_SYMMETRY = 0.8


class NoLatticeError(ValueError):
    """The camera cannot be laid on a square grid."""


@dataclass(frozen=True)
class Lattice:
    """Pixel p lies near origin + cells[p] @ basis_deg, in (fov_lon, fov_lat).

    The two basis vectors are 60 degrees apart for hexagons and 90 for squares.
    """

    cells: IntArray
    basis_deg: FloatArray
    order: int
    """How many turns map the lattice onto itself: 6 or 4."""


@dataclass(frozen=True)
class Grid:
    """One cell for each pixel; the other cells stay empty."""

    shape: tuple[int, int]
    row: IntArray
    column: IntArray

    @property
    def cell(self) -> IntArray:
        """Each pixel's index in the flattened grid."""
        return self.row * self.shape[1] + self.column

    @property
    def occupied(self) -> BoolArray:
        return self.to_grid(np.ones(len(self.row))) > 0

    def to_grid(self, values: FloatArray) -> FloatArray:
        """From shape (..., n_pixels) to (..., rows, columns)."""
        square = np.zeros((*values.shape[:-1], *self.shape), values.dtype)
        square[..., self.row, self.column] = values
        return square

    def from_grid(self, square: FloatArray) -> FloatArray:
        return square[..., self.row, self.column]


@dataclass(frozen=True)
class Symmetry:
    """A turn or mirroring about the camera centre.

    The light of pixel p goes to pixel destination[p], or off the camera where that is -1.
    A direction (fov_lon, fov_lat) goes to matrix @ direction.
    """

    destination: IntArray
    matrix: FloatArray
    is_mirror: bool


@lru_cache(maxsize=32)
def fit_lattice(camera: Camera) -> Lattice:
    """Whole-number coordinates for each pixel, at any rotation. Gaps between modules are closed up."""
    order = 6 if camera.pixel_shape == "hexagon" else 4
    points = camera.fov_lon_deg + 1j * camera.fov_lat_deg
    pixel, slot = np.nonzero(camera.neighbors >= 0)
    steps = points[camera.neighbors[pixel, slot]] - points[pixel]
    angle = np.angle(np.mean((steps / np.abs(steps)) ** order)) / order
    axes = np.median(np.abs(steps)) * np.exp(1j * (angle + np.array([0, 2 * np.pi / order])))
    basis = np.column_stack([axes.real, axes.imag])

    # Rounding each short step of a spanning tree keeps module gaps from adding up to a whole cell.
    positions = np.column_stack([points.real, points.imag])
    distances, nearest = KDTree(positions).query(positions, k=min(25, camera.n_pixels))
    starts = np.repeat(np.arange(camera.n_pixels, dtype=np.int32), nearest.shape[1])  # SciPy 1.16 takes no int64
    tree = minimum_spanning_tree(coo_array((distances.ravel(), (starts, nearest.ravel().astype(np.int32)))).tocsr())
    visited, parent = breadth_first_order(tree, 0, directed=False)
    fractional = positions @ np.linalg.inv(basis)
    cells = np.zeros((camera.n_pixels, 2), np.int64)
    for child in visited[1:]:
        cells[child] = cells[parent[child]] + np.rint(fractional[child] - fractional[parent[child]])
    if len(np.unique(cells, axis=0)) < camera.n_pixels:
        raise NoLatticeError(f"the pixels of {camera.name} do not lie on one hexagonal or square lattice")
    return Lattice(cells - cells[np.argmin(np.abs(points))], basis, order)


@lru_cache(maxsize=32)
def square_grid(camera: Camera, layout: Layout = "oblique") -> Grid:
    """The smallest grid of that layout. For square pixels the two are the same.

    Oblique shears the lattice, so that the six neighbours are the 3x3 block less its first and
    last corner. Shifted moves every other row by half a pixel, and keeps the camera's outline.
    """
    lattice = fit_lattice(camera)
    q, r = lattice.cells.T
    candidates = [(r, q)]
    if lattice.order == 6:
        turned = [(r, q), (q + r, -r), (q, -q - r)]
        shifted = [(row, column + (row + parity) // 2) for row, column in turned for parity in (0, 1)]
        candidates = [*turned, *((column, row) for row, column in turned)] if layout == "oblique" else shifted
    grids = [
        Grid((int(np.ptp(row)) + 1, int(np.ptp(column)) + 1), row - row.min(), column - column.min())
        for row, column in candidates
    ]
    return min(grids, key=lambda grid: (grid.shape[0] * grid.shape[1], grid.shape[1]))


@lru_cache(maxsize=32)
def symmetries(camera: Camera) -> tuple[Symmetry, ...]:
    """The turns, then the mirrorings, that keep at least 80% of the pixels. The first is the identity."""
    lattice = fit_lattice(camera)
    positions = np.column_stack([camera.fov_lon_deg, camera.fov_lat_deg])
    tree, pitch = KDTree(positions), np.linalg.norm(lattice.basis_deg[0])
    axis = np.arctan2(lattice.basis_deg[0, 1], lattice.basis_deg[0, 0])
    found = []
    for is_mirror in (False, True):
        for turn in range(lattice.order):
            angle = 2 * np.pi * turn / lattice.order + (2 * axis if is_mirror else 0)
            cos, sin = np.cos(angle), np.sin(angle)
            matrix = np.array([[cos, sin], [sin, -cos]] if is_mirror else [[cos, -sin], [sin, cos]])
            distances, nearest = tree.query(positions @ matrix.T)
            lands = distances < 0.2 * pitch
            if lands.mean() >= _MIN_SHARE_KEPT_BY_SYMMETRY:
                found.append(Symmetry(np.where(lands, nearest, -1), matrix, is_mirror))
    return tuple(found)
