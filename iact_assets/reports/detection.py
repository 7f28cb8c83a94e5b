"""A source's excess and significance, run by run and in all."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from iact_assets.reports.regions import RegionCounts, count_regions, signed_significance
from iact_assets.reports.runs import Run
from iact_assets.reports.selection import Cuts
from iact_assets.reports.sky_map import MAP_BINS, map_counts
from iact_assets.science.arrays import Columns, FloatArray
from iact_assets.science.columns import Column
from iact_assets.science.events import Target

DETECTION_COLUMNS = {
    "source": Column("str", "", "Name of the source"),
    "source_ra": Column("float64", "deg", "Right ascension (ICRS) of the source"),
    "source_dec": Column("float64", "deg", "Declination (ICRS) of the source"),
    "obs_id": Column("int64", "", "Run number, as in the file"),
    "tel_id": Column("int64", "", "Telescope number, as in the file"),
    "start_time": Column("float64", "s", "Unix time (UTC) of the run's first trigger"),
    "zenith": Column("float64", "deg", "Zenith angle of the pointing, halfway through the run's first file"),
    "source_offset": Column("float64", "deg", "Distance of the source from the camera centre"),
    "used_in_refinement": Column("bool", "", "Whether the model, or an ancestor, was refined on this run"),
    "live_time": Column("float64", "s", "Time in which the telescope could trigger"),
    "n_on": Column("int64", "", "Events in the ON region after both cuts"),
    "n_off": Column("int64", "", "Events in all OFF regions after both cuts"),
    "alpha": Column("float64", "", "1 / number of OFF regions"),
    "excess": Column("float64", "", "n_on - alpha * n_off"),
    "significance": Column("float64", "sigma", "Li & Ma significance, negative for a deficit"),
    "cumulative_live_time": Column("float64", "s", "Live time of this and all earlier runs on the source"),
    "cumulative_excess": Column("float64", "", "Excess of this and all earlier runs on the source"),
    "cumulative_significance": Column("float64", "sigma", "Significance of this and all earlier runs on the source"),
}


@dataclass(frozen=True)
class CountedRun:
    run: Run
    counts: RegionCounts
    maps: FloatArray
    used_in_refinement: bool = False


@dataclass(frozen=True)
class Detection:
    """At least one run on one source, in time order."""

    source: Target
    alpha: float
    runs: tuple[CountedRun, ...]

    @property
    def counts(self) -> RegionCounts:
        return sum((run.counts for run in self.runs[1:]), self.runs[0].counts)

    @property
    def maps(self) -> FloatArray:
        return np.sum([run.maps for run in self.runs], axis=0)

    def rows(self) -> list[dict[str, Any]]:
        """DETECTION_COLUMNS, one row for each run."""
        rows, so_far, live_time_s = [], np.zeros(2, np.int64), 0.0
        for counted in self.runs:
            run, (n_on, n_off) = counted.run, counted.counts.in_regions.tolist()
            so_far += counted.counts.in_regions
            live_time_s += run.exposure.live_time_s
            rows.append(
                {
                    "source": self.source.name,
                    "source_ra": self.source.ra_deg,
                    "source_dec": self.source.dec_deg,
                    "obs_id": run.obs_id,
                    "tel_id": run.tel_id,
                    "start_time": run.start_s,
                    "zenith": 90 - run.pointing_alt_deg,
                    "source_offset": run.offset_from(self.source.ra_deg, self.source.dec_deg),
                    "used_in_refinement": counted.used_in_refinement,
                    "live_time": run.exposure.live_time_s,
                    "n_on": n_on,
                    "n_off": n_off,
                    "alpha": self.alpha,
                    "excess": n_on - self.alpha * n_off,
                    "significance": float(signed_significance(n_on, n_off, self.alpha)),
                    "cumulative_live_time": live_time_s,
                    "cumulative_excess": float(so_far[0] - self.alpha * so_far[1]),
                    "cumulative_significance": float(signed_significance(so_far[0], so_far[1], self.alpha)),
                }
            )
        return rows


def count_events(chunks: Iterable[Columns], source: Target, cuts: Cuts) -> tuple[RegionCounts, FloatArray]:
    """Region counts and sky maps of gamma-like events, in the memory of one chunk."""
    counts, maps = RegionCounts.empty(), np.zeros((2, MAP_BINS, MAP_BINS))
    for events in chunks:
        counts += count_regions(events, source, cuts)
        maps += map_counts(events, source, cuts.wobble_offset_deg)
    return counts, maps
