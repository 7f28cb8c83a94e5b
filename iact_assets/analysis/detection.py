"""A source's excess and significance, in one run."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from iact_assets.analysis.regions import RegionCounts, count_regions, signed_significance
from iact_assets.analysis.runs import Run
from iact_assets.analysis.selection import Cuts
from iact_assets.analysis.sky_map import MAP_BINS, map_counts
from iact_assets.analysis.tally import Tally
from iact_assets.science.arrays import Columns, FloatArray
from iact_assets.science.file_facts import Target


@dataclass(frozen=True)
class CountedRun:
    run: Run
    source: Target
    alpha: float
    counts: RegionCounts
    maps: FloatArray
    used_in_refinement: bool = False
    n_images: int = 0
    """Above the intensity cut."""

    def tally(self) -> Tally:
        in_regions, is_refined = self.counts.in_regions, self.used_in_refinement
        time = self.run.start_s, self.run.exposure.live_time_s
        stretch = [*time, *in_regions, 1, is_refined, self.n_images, *in_regions * (not is_refined)]
        return Tally(self.source, self.alpha, self.counts, self.maps, np.array([stretch], float))

    def row(self) -> dict[str, Any]:
        """Of the `source_detection` view, which adds the cumulative columns."""
        run, (n_on, n_off) = self.run, self.counts.in_regions.tolist()
        return {
            "source": self.source.name,
            "source_ra": self.source.ra_deg,
            "source_dec": self.source.dec_deg,
            "obs_id": run.obs_id,
            "tel_id": run.tel_id,
            "file_ids": list(run.file_ids),
            "start_time": run.start_s,
            "zenith": 90 - run.pointing_alt_deg,
            "source_offset": run.offset_from(self.source.ra_deg, self.source.dec_deg),
            "used_in_refinement": self.used_in_refinement,
            "live_time": run.exposure.live_time_s,
            "n_on": n_on,
            "n_off": n_off,
            "alpha": self.alpha,
            "excess": n_on - self.alpha * n_off,
            "significance": float(signed_significance(n_on, n_off, self.alpha)),
        }


def count_events(chunks: Iterable[Columns], source: Target, cuts: Cuts) -> tuple[RegionCounts, FloatArray]:
    """Region counts and sky maps of gamma-like events, in the memory of one chunk."""
    counts, maps = RegionCounts.empty(), np.zeros((2, MAP_BINS, MAP_BINS))
    for events in chunks:
        counts += count_regions(events, source, cuts)
        maps += map_counts(events, source, cuts.wobble_offset_deg)
    return counts, maps
