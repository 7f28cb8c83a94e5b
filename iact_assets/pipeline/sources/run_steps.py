"""The steps from observed files to runs that are used or not. They need no model, and hold for all cuts."""

from collections import defaultdict
from functools import partial
from typing import TYPE_CHECKING

from iact_assets.analysis.clear_sky import clear_level
from iact_assets.pipeline.engine.context import FilePart
from iact_assets.pipeline.engine.shelf_index import is_run
from iact_assets.pipeline.engine.shelves import by_content
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import HILLAS_FEATURES, Plan, ShelfTask, Step, Task, Work
from iact_assets.pipeline.sources.attempts import as_attempt, next_attempt
from iact_assets.pipeline.sources.summaries import Judged, Measured, MeasuredShelf, omission_notes
from iact_assets.science.columns import UNKNOWN
from iact_assets.store.objects import fingerprint
from iact_assets.store.records import Ingested, Result, Scope

if TYPE_CHECKING:
    from iact_assets.pipeline.sources.library import SimulationFiles

_LIBRARY_VERSION = 1
_MOST_NOTES = 6


def simulations_key(snapshot: Snapshot, camera: str) -> str:
    untriggered = sorted(digest for index in snapshot.indexes for digest in index.untriggered)
    return fingerprint(
        _LIBRARY_VERSION, camera, sum(s.simulated for s in snapshot.shares(camera).values()), untriggered
    )


def simulation_files(snapshot: Snapshot, camera: str) -> SimulationFiles:
    """Those with images. Reads the shelves that have any."""
    from iact_assets.pipeline.sources.library import SimulationFiles

    def gather() -> SimulationFiles:
        shelves = (snapshot.shelf(number) for number, share in snapshot.shares(camera).items() if share.simulated)
        own = (found for shelf in shelves for found in shelf.parts if found.part.camera == camera)
        parts = [f for f in own if f.is_simulation and f.part.has_images and not f.is_only_a_copy]
        empty = (snapshot.shelf(index.number) for index in snapshot.indexes if index.untriggered)
        untriggered = [p for shelf in empty for f in shelf.files.values() if not f.parts for p in f.info.productions]
        return SimulationFiles(
            f"library-{simulations_key(snapshot, camera)}", sorted(parts, key=by_content), untriggered
        )

    return snapshot.remember(("simulation files", camera), gather)


def _observed_numbers(file: Ingested) -> set[int]:
    return {obs_id for obs_id, primary, *_ in file.spans if primary == UNKNOWN}


def _plan_measured(snapshot: Snapshot, cut: int) -> Plan[MeasuredShelf, Measured]:
    settings = snapshot.settings

    def prepare(obs_id: int, parts: list[FilePart], first: Ingested) -> Work[Measured]:
        from iact_assets.pipeline.sources.measuring import measure_runs

        simulations = simulation_files(snapshot, parts[0].part.camera)
        return partial(measure_runs, snapshot.context, simulations, obs_id, parts, first)

    def pieces(camera: str, number: int, common: object) -> list[Task[Measured]]:
        shelf, by_run, firsts = snapshot.shelf(number), defaultdict(list), dict[int, Ingested]()
        for file in (record.ingested for record in shelf.records.values() if record.ingested):
            for obs_id in _observed_numbers(file):
                firsts.setdefault(obs_id, file)
        for found in shelf.parts:
            is_observed = is_run(found) or found.part.brightest_observed_pe >= 0
            if found.part.camera == camera and is_observed and not found.is_only_a_copy:
                for obs_id in _observed_numbers(found.file):
                    by_run[obs_id].append(found)
        return [
            Task(
                Scope(camera, name=str(obs_id)),
                (common, [found.inputs for found in parts], firsts[obs_id].digest),
                partial(prepare, obs_id, parts, firsts[obs_id]),
            )
            for obs_id, parts in sorted(by_run.items())
        ]

    def gather(camera: str, content: str, attempt: int, results: list[Result[Measured]]) -> Work[MeasuredShelf]:
        from iact_assets.pipeline.sources.judging import gather_runs

        summaries = [result.summary for result in results]
        work = partial(gather_runs, snapshot.context, simulation_files(snapshot, camera), content, summaries)
        return as_attempt(work, attempt, results)

    tasks: Plan[MeasuredShelf, Measured] = []
    selection = fingerprint(settings.selection)
    for camera in snapshot.met_cameras:
        basis = fingerprint(simulations_key(snapshot, camera), settings.targets, settings.analysis.wobble_offset_deg)
        for number, share in snapshot.shares(camera).items():
            if share.n_runs or share.brightest_observed_pe >= 0:
                common = (
                    basis,
                    (attempt := next_attempt(snapshot, snapshot.result(MEASURED_RUNS, None, camera, number))),
                )
                work = partial(pieces, camera, number, common), partial(gather, camera, share.content, attempt)
                tasks.append(ShelfTask(Scope(camera, number), (common, share.content, selection), *work))
    return tasks


MEASURED_RUNS = Step(
    "measured_runs",
    "analysis",
    "Subruns and parallel streams joined into runs, each with its good time intervals, source, sky noise and "
    "threshold, and its cosmic-ray rate over that of simulations at its own zenith angle and noise.",
    MeasuredShelf,
    reads=(HILLAS_FEATURES,),
    plan=_plan_measured,
    needs="observed runs",
    version=2,
    piece=Measured,
    is_per_cut=False,
    overview=lambda results: {"runs": sum(result.summary.n_runs for result in results)},
)


def _plan_observations(snapshot: Snapshot, cut: int) -> Plan[Judged]:
    def prepare(own: Result[MeasuredShelf], others: list[Result[MeasuredShelf]], level: float) -> Work[Judged]:
        from iact_assets.pipeline.sources.judging import judge_shelf

        return partial(judge_shelf, snapshot.context, own, others, level)

    tasks: Plan[Judged] = []
    by_camera = defaultdict[str, list[Result[MeasuredShelf]]](list)
    for scope, result in sorted(snapshot.results(MEASURED_RUNS, None).items()):
        by_camera[scope.camera] += [result] if result.files else []
    for shelves in by_camera.values():
        has_protons = any(result.summary.has_protons for result in shelves)
        level = clear_level((result.summary.witnesses for result in shelves), at_least_simulated=has_protons)
        is_array = len({tel_id for result in shelves for tel_id in result.summary.tel_ids}) > 1
        for own in shelves:
            others = [other for other in shelves if other is not own and _overlap(own, other)] if is_array else []
            inputs = [result.object for result in (own, *others)], level
            tasks.append(Task(own.scope, inputs, partial(prepare, own, others, level)))
    return tasks


def _overlap(one: Result[MeasuredShelf], other: Result[MeasuredShelf]) -> bool:
    (start_s, stop_s), (other_start_s, other_stop_s) = one.summary.span_s, other.summary.span_s
    return start_s < other_stop_s and other_start_s < stop_s


def _notes(results: list[Result[Judged]]) -> list[str]:
    notes = omission_notes("no flux and no significance", [result.summary.omitted for result in results])
    more = ["the observations view gives the reasons for the other runs that are not used"]
    return notes[:_MOST_NOTES] + more * (len(notes) > _MOST_NOTES)


def _overview(results: list[Result[Judged]]) -> dict[str, object]:
    n_runs, n_used = sum(r.summary.n_runs for r in results), sum(r.summary.n_used for r in results)
    return {"dagster/row_count": n_runs, "used": n_used} | (
        {"not used": "; ".join(n)} if (n := _notes(results)) else {}
    )


OBSERVATIONS = Step(
    "observations",
    "analysis",
    "Each run's transparency, and whether it is used: the simulations must cover it, and it must pass [selection]. "
    "Of telescopes that saw the same showers, one counts.",
    Judged,
    reads=(MEASURED_RUNS,),
    plan=_plan_observations,
    needs="observed runs",
    views=("observations",),
    is_per_cut=False,
    overview=_overview,
    notes=_notes,
)
