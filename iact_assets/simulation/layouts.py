"""Where the simulated telescopes stand."""

import math
from itertools import combinations
from typing import NamedTuple

MAX_TELESCOPES = 200
_MAX_TEL_ID = 2**15 - 1
_CLOSEST_M, _FURTHEST_M = 2.0, 3000.0


class Station(NamedTuple):
    """In ctapipe's ground frame: north, west and up. True cores lie at a height of 0."""

    tel_id: int
    x_m: float
    y_m: float
    z_m: float = 0.0


Layout = tuple[Station, ...]

ONE_TELESCOPE: Layout = (Station(1, 0.0, 0.0),)
FOUR_LSTS: Layout = (
    Station(1, -70.9, -52.4, 45.0),
    Station(2, -35.3, 65.9, 32.5),
    Station(3, 75.3, 50.2, 28.2),
    Station(4, 30.9, -63.8, 32.8),
)
"""As on La Palma."""
NAMED_LAYOUTS = {"lst4": FOUR_LSTS}


def radius_m(layout: Layout) -> float:
    """From the array's centre to its furthest telescope."""
    centre = [sum(station[axis] for station in layout) / len(layout) for axis in (1, 2, 3)]
    return max(math.dist(station[1:], centre) for station in layout)


def check_layout(layout: Layout) -> None:
    if not all(isinstance(station, Station) for station in layout) or not 1 <= len(layout) <= MAX_TELESCOPES:
        raise ValueError(f"an array has from 1 to {MAX_TELESCOPES} telescopes, each given as a Station")
    for station in layout:
        if not 1 <= station.tel_id <= _MAX_TEL_ID or not math.isfinite(sum(station)):
            raise ValueError(f"telescope {station.tel_id} needs a finite position and a number from 1 to {_MAX_TEL_ID}")
    for one, other in combinations(layout, 2):
        if one.tel_id == other.tel_id:
            raise ValueError(f"telescope {one.tel_id} is listed twice")
        if (apart_m := math.dist(one[1:3], other[1:3])) < _CLOSEST_M:
            raise ValueError(
                f"telescopes {one.tel_id} and {other.tel_id} are {apart_m:.2g} m apart; give positions in m"
            )
    if radius_m(layout) > _FURTHEST_M:
        raise ValueError(
            f"the array has a radius of {radius_m(layout):,.0f} m, and at most {_FURTHEST_M:,.0f} can be simulated; "
            "give positions in m"
        )
