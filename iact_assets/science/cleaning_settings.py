"""Cleaning levels. Kept apart from the kernels, which are slow to import."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Cleaning:
    """Two-threshold cleaning; the defaults are ctapipe's. Thresholds are inclusive."""

    picture_threshold_pe: float = 10.0
    boundary_threshold_pe: float = 5.0
    min_picture_neighbors: int = 2

    def __post_init__(self) -> None:
        if not 0 < self.boundary_threshold_pe <= self.picture_threshold_pe < float("inf"):
            raise ValueError(
                f"boundary_threshold_pe is {self.boundary_threshold_pe:g} and picture_threshold_pe is "
                f"{self.picture_threshold_pe:g}; both must be positive, and the boundary no higher than the picture"
            )
        if not 0 <= self.min_picture_neighbors <= 6:
            raise ValueError(f"min_picture_neighbors is {self.min_picture_neighbors}; it must be 0 to 6")


def default_cleaning(camera_name: str) -> Cleaning:
    return Cleaning(14.0, 7.0, 0) if camera_name == "TAIGA" else Cleaning()
