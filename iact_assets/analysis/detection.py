"""A source's excess and significance, run by run and in all."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from iact_assets.analysis.regions import RegionCounts, count_regions, signed_significance, theta2_edges_deg2
from iact_assets.analysis.runs import Run
from iact_assets.analysis.selection import Cuts
from iact_assets.analysis.sky_map import MAP_BINS, map_counts
from iact_assets.science.arrays import Columns, FloatArray
from iact_assets.science.file_facts import Target


@dataclass(frozen=True)
class CountedRun:
    run: Run
    counts: RegionCounts
    maps: FloatArray
    used_in_refinement: bool = False
    n_images: int = 0
    """Above the intensity cut."""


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

    def totals(self) -> dict[str, Any]:
        n_on, n_off = self.counts.in_regions.tolist()
        unrefined = sum((run.counts for run in self.runs if not run.used_in_refinement), RegionCounts.empty())
        return {
            "source": self.source.name,
            "n_runs": len(self.runs),
            "n_refined_runs": sum(run.used_in_refinement for run in self.runs),
            "live_time_s": sum(counted.run.exposure.live_time_s for counted in self.runs),
            "n_images": sum(run.n_images for run in self.runs),
            "n_gamma_like": self.counts.n_events,
            "n_on": n_on,
            "n_off": n_off,
            "alpha": self.alpha,
            "excess": n_on - self.alpha * n_off,
            "significance": float(signed_significance(n_on, n_off, self.alpha)),
            "unrefined_significance": float(
                signed_significance(unrefined.in_regions[0], unrefined.in_regions[1], self.alpha)
            ),
        }

    def theta2_rows(self, cuts: Cuts) -> list[dict[str, Any]]:
        """Of the `theta_squared` view."""
        edges, keys = theta2_edges_deg2(cuts), {"source": self.source.name, "alpha": self.alpha}
        return [
            keys | {"theta2_low": low, "theta2_high": high, "n_on": n_on, "n_off": n_off}
            for low, high, n_on, n_off in zip(edges[:-1], edges[1:], *self.counts.theta2, strict=True)
        ]

    def rows(self) -> list[dict[str, Any]]:
        """Of the `source_detection` view, one for each run."""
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
                    "file_ids": list(run.file_ids),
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
