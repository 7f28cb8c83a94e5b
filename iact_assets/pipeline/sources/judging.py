"""Deciding which of a shelf's runs are used."""

from collections import Counter
from pathlib import Path

import msgspec

from iact_assets.analysis.observations import MeasuredRun, Observation, judge_runs, witnesses_among
from iact_assets.pipeline.engine.context import Context
from iact_assets.pipeline.sources.library import SimulationFiles, stored_library
from iact_assets.pipeline.sources.summaries import Judged, Measured, MeasuredShelf, joined
from iact_assets.store.objects import from_json, to_json
from iact_assets.store.records import Result
from iact_assets.store.tables import write_view_rows

_RUNS_FILE, _OBSERVATIONS_FILE = "runs.json", "observations.json"
_MOST_REASONS = 5
_OTHER_REASONS = "the observations view gives the reasons"


def gather_runs(
    context: Context, simulations: SimulationFiles, content: str, pieces: list[Measured], folder: Path
) -> MeasuredShelf:
    runs, library = (
        msgspec.convert([r for p in pieces for r in p.runs], list[MeasuredRun]),
        simulations.library(context),
    )
    (folder / _RUNS_FILE).write_text(to_json(runs))
    timed = [measured.run for measured in runs if measured.run]
    return MeasuredShelf(
        content=content,
        n_runs=len(runs),
        witnesses=witnesses_among(runs, library.simulations, context.settings.selection),
        has_protons=library.simulations.has_protons,
        tel_ids=sorted({run.tel_id for run in timed}),
        span_s=(min(run.start_s for run in timed), max(run.stop_s for run in timed)) if timed else (0.0, 0.0),
        uses=[simulations.name],
    )


def judge_shelf(
    context: Context, own: Result[MeasuredShelf], others: list[Result[MeasuredShelf]], clear_level: float, folder: Path
) -> Judged:
    """`others` are the shelves on which another telescope may have seen the same showers."""
    files = (context.folder_of(result) / _RUNS_FILE for result in (own, *others))
    runs = [run for path in files for run in from_json(path.read_bytes(), list[MeasuredRun])]
    simulations = stored_library(context.layout, own.summary.uses[0]).simulations
    judged = judge_runs(runs, simulations, clear_level, context.settings.selection)[: own.summary.n_runs]
    (folder / _OBSERVATIONS_FILE).write_text(to_json([found for found in judged if found.is_used]))
    write_view_rows(folder, "observations", (found.row() | {"camera": own.scope.camera} for found in judged))
    unused = [found for found in judged if not found.is_used]
    usual = dict(Counter(found.reason for found in unused).most_common(_MOST_REASONS))
    omitted = [{str(found.reason) if found.reason in usual else _OTHER_REASONS: (1, found.name)} for found in unused]
    return Judged(
        content=own.summary.content, n_runs=len(judged), n_used=len(judged) - len(unused), omitted=joined(omitted)
    )


def used_observations(context: Context, judged: Result[Judged]) -> list[Observation]:
    return from_json((context.folder_of(judged) / _OBSERVATIONS_FILE).read_bytes(), list[Observation])
