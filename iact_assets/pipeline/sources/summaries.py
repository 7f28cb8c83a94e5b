"""What the steps from response to DL3 record."""

from dataclasses import dataclass, field
from typing import Any

from iact_assets.analysis.clear_sky import Witnesses
from iact_assets.science.file_facts import Target
from iact_assets.store.records import Summary

Omitted = dict[str, tuple[int, str]]
"""For each cause: how many files or runs it left out, and the name of the first."""


@dataclass(frozen=True, kw_only=True)
class Matched(Summary):
    """Of work that may need the simulations' input files."""

    gone: list[str] = field(default_factory=list)
    """The file_id of some that were not there."""
    attempt: int = 0
    """Of a shelf: how often it was made again because one had come back."""


@dataclass(frozen=True, kw_only=True)
class Measured(Matched):
    """Of one run number."""

    runs: list[dict[str, Any]]
    """Each is a MeasuredRun, which is slow to import."""


@dataclass(frozen=True, kw_only=True)
class MeasuredShelf(Matched):
    """The object that it uses is the library of simulations."""

    content: str
    """Of the camera's share of the shelf, as it was measured."""
    n_runs: int
    witnesses: Witnesses
    has_protons: bool
    tel_ids: list[int]
    span_s: tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Judged(Summary):
    content: str
    n_runs: int
    n_used: int
    omitted: Omitted


@dataclass(frozen=True, kw_only=True)
class Response(Summary):
    inputs: Any
    """A pinned champion keeps them, so that its bundle is never out of date."""
    model_id: str
    settings: dict[str, Any]
    from_our_simulator: bool
    has_cuts: bool
    library: str = ""
    """The object that lists the simulations from which each run's response is made."""
    cut_flow: dict[str, list[int | None]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Counts(Matched):
    """Of a run or a shelf. The folder has a tally for each source, in this order."""

    bundle_id: str = ""
    sources: list[Target] = field(default_factory=list)
    simulated: list[bool] = field(default_factory=list)
    omitted: Omitted = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class RunCounts(Counts):
    rows: list[dict[str, Any]]
    """Of the `source_detection` view."""


@dataclass(frozen=True)
class SourceTotals:
    source: str
    camera: str
    intensity_cut: int
    n_runs: int
    n_refined_runs: int
    live_time_s: float
    n_images: int
    n_gamma_like: int
    n_on: int
    n_off: int
    alpha: float
    excess: float
    significance: float
    unrefined_significance: float
    from_our_simulator: bool
    picture: str

    def __str__(self) -> str:
        sentence = (
            "{source}, {camera} above {intensity_cut} p.e.: {significance:.1f} sigma, {excess:,.0f} excess events "
            "({n_on:,} ON, {n_off:,} OFF, alpha {alpha:.2f}) in {minutes:.3g} min of live time"
        ).format(**vars(self), minutes=self.live_time_s / 60)
        if self.from_our_simulator:
            sentence += ", simulated"
        if self.n_refined_runs:
            sentence += f"; the model was refined on {self.n_refined_runs} of the {self.n_runs} runs"
            if self.n_refined_runs < self.n_runs:
                sentence += f", and the others give {self.unrefined_significance:.1f} sigma"
        return sentence


@dataclass(frozen=True, kw_only=True)
class Detected(Summary):
    sources: list[SourceTotals] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class EventLists(Matched):
    """Of a run or a shelf. A run's folder has its FITS files."""

    n_runs: int = 0
    n_events: int = 0
    omitted: Omitted = field(default_factory=dict)


def joined(omissions: list[Omitted]) -> Omitted:
    total: Omitted = {}
    for cause, (count, name) in (entry for omitted in omissions for entry in omitted.items()):
        earlier, first = total.get(cause, (0, name))
        total[cause] = earlier + count, first
    return total


def omission_notes(lead: str, omissions: list[Omitted]) -> list[str]:
    """A thousand runs with one cause make one sentence."""
    return [
        f"{lead} for {first}{f' and {count - 1} more' if count > 1 else ''}: {cause}"
        for cause, (count, first) in joined(omissions).items()
    ]
