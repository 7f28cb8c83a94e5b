"""A camera with its optics: where the pixels are, and which of them touch."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.spatial import KDTree

from iact_assets.science.arrays import BoolArray, FloatArray, IntArray

PixelShape = Literal["hexagon", "square"]

MAX_PIXELS = 65_535
SAME_POSITION_M = 1e-3
SAME_FOCAL_LENGTH = 0.01
_FOCAL_LENGTH_PAIRS_M = ((28.0, 29.30565), (16.0, 16.44505))  # equivalent and effective, of the LST and the MST
_AREA_PER_SQUARED_WIDTH = {"hexagon": np.sqrt(3) / 2, "square": 1.0}


@dataclass(frozen=True, eq=False)
class Camera:
    """Pixel centres in ctapipe's camera frame, with any camera rotation already applied.

    Angles use the effective focal length. The equivalent one only helps to tell telescope types apart.
    """

    name: str
    pix_x_m: FloatArray
    pix_y_m: FloatArray
    pix_area_m2: FloatArray
    pixel_shape: PixelShape
    equivalent_focal_length_m: float
    effective_focal_length_m: float
    round_pixels: bool = False
    """Round pixels lie on a hexagonal lattice; only their width differs."""

    def __post_init__(self) -> None:
        if not self.pix_x_m.shape == self.pix_y_m.shape == self.pix_area_m2.shape == (self.pix_x_m.size,):
            raise ValueError("pixel positions and areas differ in shape; give one of each per pixel")
        _check_positions(self.positions_m)
        for focal_length in (self.equivalent_focal_length_m, self.effective_focal_length_m):
            if not 0 < focal_length < np.inf:
                raise ValueError(f"the focal length is {focal_length} m; it must be positive")

    @classmethod
    def from_positions(
        cls,
        name: str,
        pix_x_m: FloatArray,
        pix_y_m: FloatArray,
        equivalent_focal_length_m: float,
        effective_focal_length_m: float | None = None,
    ) -> "Camera":
        """A camera whose pixels fill the plane; their shape and area follow from the positions."""
        positions = np.column_stack([pix_x_m, pix_y_m]).astype(np.float64)
        _check_positions(positions)
        distances = KDTree(positions).query(positions, k=min(7, len(positions)))[0][:, 1:]
        pitch = float(np.median(distances[:, 0]))
        shape: PixelShape = "hexagon" if (distances < 1.2 * pitch).sum(axis=1).max() > 4 else "square"
        return cls(
            name,
            positions[:, 0].copy(),
            positions[:, 1].copy(),
            np.full(len(positions), _AREA_PER_SQUARED_WIDTH[shape] * pitch**2),
            shape,
            float(equivalent_focal_length_m),
            float(effective_focal_length_m or equivalent_focal_length_m),
        )

    @property
    def n_pixels(self) -> int:
        return len(self.pix_x_m)

    @property
    def deg_per_m(self) -> float:
        return float(np.degrees(1 / self.effective_focal_length_m))

    @cached_property
    def positions_m(self) -> FloatArray:
        return np.column_stack([self.pix_x_m, self.pix_y_m]).astype(np.float64)

    @cached_property
    def fov_lon_deg(self) -> FloatArray:
        """In ctapipe's telescope frame, longitude runs along the camera's y and latitude along its x."""
        return self.positions_m[:, 1] * self.deg_per_m

    @cached_property
    def fov_lat_deg(self) -> FloatArray:
        return self.positions_m[:, 0] * self.deg_per_m

    @cached_property
    def pix_area_deg2(self) -> FloatArray:
        return self.pix_area_m2.astype(np.float64) * self.deg_per_m**2

    @cached_property
    def pixel_width_deg(self) -> FloatArray:
        return np.sqrt(
            self.pix_area_deg2 / (np.pi / 4 if self.round_pixels else _AREA_PER_SQUARED_WIDTH[self.pixel_shape])
        )

    @cached_property
    def neighbors(self) -> IntArray:
        """Pixels that share an edge, shape (n_pixels, 6 or 4), int32, nearest first and padded with -1."""
        # ctapipe's rule: a little short of the second ring, so that gaps between modules do not separate pixels.
        most, reach, norm = (6, 1.4, 2) if self.pixel_shape == "hexagon" else (4, 1.5, 1)
        distances, candidates = KDTree(self.positions_m).query(self.positions_m, k=most + 1, p=norm)
        distances, candidates = distances[:, 1:], candidates[:, 1:]
        return np.where(distances < reach * distances[:, :1], candidates, -1).astype(np.int32)

    @cached_property
    def neighbor_of(self) -> IntArray:
        """The pixels that have each one among their `neighbors`. The same pixels, unless sizes are mixed."""
        pixel, slot = np.nonzero(self.neighbors >= 0)
        order = np.argsort(self.neighbors[pixel, slot], kind="stable")
        pixel, target = pixel[order], self.neighbors[pixel, slot][order]
        place = np.arange(len(target)) - np.searchsorted(target, target)
        table = np.full((self.n_pixels, place.max() + 1), -1, np.int32)
        table[target, place] = pixel
        return table

    @cached_property
    def border_rings(self) -> tuple[BoolArray, BoolArray]:
        """The outermost ring of pixels, and the outermost two."""
        outer = self.neighbor_of[:, -1] < 0
        return outer, np.count_nonzero(outer[self.neighbors] & (self.neighbors >= 0), axis=1) > 0

    def pixel_order_in(self, other: "Camera") -> IntArray | None:
        """For each of our pixels its number in `other`, or None if that is another telescope type."""
        if self.n_pixels != other.n_pixels or not self._has_optics_of(other):
            return None
        if np.abs(self.positions_m - other.positions_m).max() <= SAME_POSITION_M:
            return np.arange(self.n_pixels)
        distances, order = KDTree(other.positions_m).query(self.positions_m)
        if distances.max() > SAME_POSITION_M or len(np.unique(order)) < self.n_pixels:
            return None
        return np.asarray(order)

    def _has_optics_of(self, other: "Camera") -> bool:
        """A file with a single focal length may give either kind."""
        ours, theirs = ({camera.equivalent_focal_length_m, camera.effective_focal_length_m} for camera in (self, other))
        if len(ours) == len(theirs) == 2:
            return _any_alike([self.equivalent_focal_length_m], [other.equivalent_focal_length_m])
        pairs = _FOCAL_LENGTH_PAIRS_M
        return _any_alike(ours, theirs) or any(_any_alike(ours, pair) and _any_alike(theirs, pair) for pair in pairs)

    def to_dict(self) -> dict[str, object]:
        """Plain values for JSON; `from_dict` gives the same camera back."""
        values = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return {name: np.asarray(value).tolist() for name, value in values.items()}

    @classmethod
    def from_dict(cls, values: dict) -> "Camera":
        arrays = {name: np.array(value) for name, value in values.items() if isinstance(value, list)}
        return cls(**{**values, **arrays})


def _any_alike(lengths_m: Collection[float], others_m: Collection[float]) -> bool:
    return any(abs(length / other - 1) <= SAME_FOCAL_LENGTH for length in lengths_m for other in others_m)


def _check_positions(positions_m: FloatArray) -> None:
    if not 3 <= len(positions_m) <= MAX_PIXELS:
        raise ValueError(f"the camera has {len(positions_m)} pixels; 3 to {MAX_PIXELS} are supported")
    if not np.isfinite(positions_m).all():
        raise ValueError("some pixel positions are not finite")
    if len(np.unique(positions_m, axis=0)) < len(positions_m):
        raise ValueError("two pixels have the same position")
