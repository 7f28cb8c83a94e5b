"""Cleaning levels. Kept apart from the kernels, which are slow to import."""

from dataclasses import dataclass
from typing import Literal, get_args

Method = Literal["tailcuts", "lstchain"]


@dataclass(frozen=True)
class Cleaning:
    """Two-threshold cleaning; the defaults are ctapipe's. Thresholds are inclusive.

    The method "lstchain" adds its pedestal, time and dynamic steps. Only it uses the fields that follow.
    """

    picture_threshold_pe: float = 10.0
    boundary_threshold_pe: float = 5.0
    min_picture_neighbors: int = 2
    method: Method = "tailcuts"
    levels_from_noise: bool = True
    """Raises both thresholds to lstchain's levels for the run's pedestal charge."""
    pedestal_sigmas: float = 2.5
    time_limit_ns: float = 2.0
    dynamic_threshold_pe: float = 267.0
    dynamic_fraction: float = 0.03

    def __post_init__(self) -> None:
        if not 0 < self.boundary_threshold_pe <= self.picture_threshold_pe < float("inf"):
            raise ValueError(
                f"boundary_threshold_pe is {self.boundary_threshold_pe:g} and picture_threshold_pe is "
                f"{self.picture_threshold_pe:g}; both must be positive, and the boundary no higher than the picture"
            )
        if not 0 <= self.min_picture_neighbors <= 6:
            raise ValueError(f"min_picture_neighbors is {self.min_picture_neighbors}; it must be 0 to 6")
        if self.method not in get_args(Method):
            raise ValueError(f"method is {self.method!r}; it must be tailcuts or lstchain")
        for name in ("pedestal_sigmas", "time_limit_ns", "dynamic_threshold_pe", "dynamic_fraction"):
            if not 0 <= getattr(self, name) < (1 if name == "dynamic_fraction" else float("inf")):
                limit = "under 1" if name == "dynamic_fraction" else "finite"
                raise ValueError(f"{name} is {getattr(self, name):g}; it must be {limit}, and positive or 0 for off")


def default_cleaning(camera_name: str, method: Method = "tailcuts") -> Cleaning:
    if method == "lstchain":
        return Cleaning(8.0, 4.0, 2, method)
    return Cleaning(14.0, 7.0, 0) if camera_name.startswith("TAIGA") else Cleaning()
