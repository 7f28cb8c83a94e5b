"""The counts of any number of runs on one source, in a size that does not grow with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from iact_assets.analysis.regions import RegionCounts, signed_significance, theta2_edges_deg2
from iact_assets.analysis.selection import Cuts
from iact_assets.science.arrays import FloatArray
from iact_assets.science.file_facts import Target

_MOST_STRETCHES = 64
START_S, LIVE_TIME_S, N_ON, N_OFF, N_RUNS, N_REFINED_RUNS, N_IMAGES, N_ON_UNREFINED, N_OFF_UNREFINED = range(9)


@dataclass(frozen=True)
class Tally:
    source: Target
    alpha: float
    counts: RegionCounts
    maps: FloatArray
    stretches: FloatArray
    """A row for each run in time order or, of many, for each stretch of runs. The constants above name the columns."""

    @classmethod
    def sum(cls, tallies: Sequence[Tally]) -> Tally:
        """Of one source."""
        rows = np.concatenate([tally.stretches for tally in tallies])
        rows = rows[np.argsort(rows[:, START_S], kind="stable")]
        firsts = np.unique(np.arange(_MOST_STRETCHES) * len(rows) // _MOST_STRETCHES)
        stretches = np.add.reduceat(rows, firsts)
        stretches[:, START_S] = rows[firsts, START_S]
        counts = sum((tally.counts for tally in tallies[1:]), tallies[0].counts)
        maps = sum((tally.maps for tally in tallies[1:]), tallies[0].maps)
        return cls(tallies[0].source, tallies[0].alpha, counts, maps, stretches)

    def write(self, path: Path) -> None:
        np.savez_compressed(path, alpha=self.alpha, maps=self.maps, stretches=self.stretches, **vars(self.counts))

    @classmethod
    def read(cls, path: Path, source: Target) -> Tally:
        with np.load(path) as file:
            counts = RegionCounts(file["in_regions"], file["theta2"], int(file["n_events"]))
            return cls(source, float(file["alpha"]), counts, file["maps"], file["stretches"])

    def totals(self) -> dict[str, Any]:
        (n_on, n_off), total = self.counts.in_regions.tolist(), self.stretches.sum(axis=0)
        unrefined = signed_significance(total[N_ON_UNREFINED], total[N_OFF_UNREFINED], self.alpha)
        return {
            "source": self.source.name,
            "n_runs": int(total[N_RUNS]),
            "n_refined_runs": int(total[N_REFINED_RUNS]),
            "live_time_s": float(total[LIVE_TIME_S]),
            "n_images": int(total[N_IMAGES]),
            "n_gamma_like": self.counts.n_events,
            "n_on": n_on,
            "n_off": n_off,
            "alpha": self.alpha,
            "excess": n_on - self.alpha * n_off,
            "significance": float(signed_significance(n_on, n_off, self.alpha)),
            "unrefined_significance": float(unrefined),
        }

    def growth(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """After each stretch: the live time so far, the significance so far, and that of the stretch alone."""
        so_far = self.stretches.cumsum(axis=0)
        in_all, alone = (signed_significance(n[:, N_ON], n[:, N_OFF], self.alpha) for n in (so_far, self.stretches))
        return so_far[:, LIVE_TIME_S], in_all, alone

    def theta2_rows(self, cuts: Cuts) -> list[dict[str, Any]]:
        """Of the `theta_squared` view."""
        edges, keys = theta2_edges_deg2(cuts), {"source": self.source.name, "alpha": self.alpha}
        return [
            keys | {"theta2_low": low, "theta2_high": high, "n_on": n_on, "n_off": n_off}
            for low, high, n_on, n_off in zip(edges[:-1], edges[1:], *self.counts.theta2, strict=True)
        ]
