"""The steps from predictions to response, detections and DL3."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

from iact_assets.pipeline.engine.shelves import by_content
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import HILLAS_FEATURES, Plan, ShelfTask, Step, Task, Work, kept
from iact_assets.pipeline.models.scored_parts import scored_parts
from iact_assets.pipeline.models.steps import BASELINE, CHAMPION, PREDICTIONS, TENSORS, has_images_to_score, is_scored
from iact_assets.pipeline.sources.attempts import as_attempt, next_attempt
from iact_assets.pipeline.sources.bundles import Bundle
from iact_assets.pipeline.sources.run_steps import MEASURED_RUNS, OBSERVATIONS, simulation_files, simulations_key
from iact_assets.pipeline.sources.summaries import (
    Counts,
    Detected,
    EventLists,
    Judged,
    Matched,
    Response,
    RunCounts,
    SourceTotals,
    joined,
    omission_notes,
)
from iact_assets.store.objects import fingerprint
from iact_assets.store.records import ModelRecord, Result, Scope, Summary

if TYPE_CHECKING:
    from iact_assets.pipeline.sources.observed_runs import ObservedRun


def _plan_irfs(snapshot: Snapshot, cut: int) -> Plan[Response]:
    def prepare(champion: ModelRecord, shelves: list[int], inputs: object) -> Work[Response]:
        from iact_assets.pipeline.sources.response import measure_response

        parts = [s for shelf in shelves for s in scored_parts(snapshot, champion, shelf) if s.found.is_simulation]
        parts.sort(key=lambda scored: by_content(scored.found))
        tensors, baseline = snapshot.result(TENSORS, cut, champion.camera), _baseline(snapshot, champion.camera, cut)
        bundle_id = fingerprint(champion.camera, inputs, *IRFS.edition(snapshot, cut))
        arguments = champion, parts, simulation_files(snapshot, champion.camera), tensors, baseline, inputs, bundle_id
        return partial(measure_response, snapshot.context, *arguments)

    tasks: Plan[Response] = []
    for champion in snapshot.registry.champions(cut):
        camera, last = champion.camera, snapshot.result(IRFS, cut, champion.camera)
        shares = {number: share for number, share in snapshot.shares(camera).items() if share.simulated}
        is_own = last is not None and last.summary.model_id == champion.model_id
        if not all(is_scored(snapshot, champion, shelf) for shelf in shares):
            tasks += kept(last)
            continue
        has_scores = any(has_images_to_score(s, cut) and any(map(champion.suits, s.cleanings)) for s in shares.values())
        if last and is_own and last.summary.has_cuts and snapshot.registry.title(camera, cut).is_pinned:
            inputs = last.summary.inputs
            if not has_scores:
                tasks += kept(last)
                continue
        elif has_scores:
            baseline = _baseline(snapshot, camera, cut)
            data = fingerprint(simulations_key(snapshot, camera), baseline and baseline.fingerprint)
            inputs = [champion.model_id, asdict(snapshot.settings.analysis), data]
        else:
            continue
        tasks.append(Task(Scope(camera), inputs, partial(prepare, champion, list(shares), inputs)))
    return tasks


def _baseline(snapshot: Snapshot, camera: str, cut: int) -> Result[Summary] | None:
    """Its scores are only of use with the tensors that it was trained on."""
    tensors, baseline = snapshot.result(TENSORS, cut, camera), snapshot.result(BASELINE, cut, camera)
    if tensors is None or baseline is None:
        return None
    trained_on = {model.data_fingerprint for model in baseline.summary.models}
    return baseline if trained_on == {tensors.summary.provenance.data_fingerprint} else None


IRFS = Step(
    "irfs",
    "analysis",
    "Cuts, effective area, energy dispersion, resolutions and sensitivity at one simulated zenith angle, for the "
    "champion and the Hillas baselines; and the simulations for each run's own response. A pinned champion keeps them.",
    Response,
    reads=(HILLAS_FEATURES, TENSORS, BASELINE, CHAMPION, PREDICTIONS),
    plan=_plan_irfs,
    needs="a champion's predictions for simulated gammas",
    version=3,
    views=("irfs", "effective_area"),
    is_journalled=True,
)


def bundles(snapshot: Snapshot, cut: int) -> list[Bundle]:
    """Those of the present champions for which cuts could be chosen."""
    return [
        Bundle(result, champion)
        for champion in snapshot.registry.champions(cut)
        if (result := snapshot.result(IRFS, cut, champion.camera))
        and result.summary.model_id == champion.model_id
        and result.summary.has_cuts
        and result.summary.library in result.uses
    ]


def _plan_runs[S: Matched, P](
    step: Step[Any, Any],
    snapshot: Snapshot,
    cut: int,
    prepare: Callable[[list[ObservedRun]], Work[P]],
    gather: Callable[[Bundle, list[Result[P]]], Work[S]],
) -> Plan[S, P]:
    """A task for each shelf of observed runs, with a piece for each number under which a run is used."""

    def pieces(bundle: Bundle, judged: Result[Judged], common: object) -> list[Task[P]]:
        from iact_assets.pipeline.sources.judging import used_observations
        from iact_assets.pipeline.sources.observed_runs import ObservedRun

        by_file, by_run, camera = defaultdict(list), defaultdict(list), bundle.model.camera
        for scored in scored_parts(snapshot, bundle.model, judged.scope.shelf):
            by_file[scored.found.file_id].append(scored)
        for found in used_observations(snapshot, judged):
            parts = [scored for file_id in found.measured.file_ids for scored in by_file[file_id]]
            by_run[found.measured.obs_id].append(
                ObservedRun(found, parts, bundle, simulation_files(snapshot, camera).parts)
            )
        return [
            Task(
                Scope(camera, name=str(obs_id)),
                (common, [(own.observation.outcome, [scored.inputs for scored in own.parts]) for own in runs]),
                partial(prepare, runs),
            )
            for obs_id, runs in sorted(by_run.items())
        ]

    def gathered(bundle: Bundle, attempt: int, results: list[Result[P]]) -> Work[S]:
        return as_attempt(gather(bundle, results), attempt, results)

    tasks: Plan[S, P] = []
    for bundle in bundles(snapshot, cut):
        camera, basis = bundle.model.camera, fingerprint(bundle.keys, snapshot.settings.selection.max_node_gap_deg)
        for shelf, share in snapshot.shares(camera).items():
            judged = snapshot.result(OBSERVATIONS, None, camera, shelf)
            if judged is None or not any(map(bundle.model.suits, share.cleanings)):
                continue
            last = snapshot.result(step, cut, camera, shelf)
            if judged.is_whole and judged.summary.content == share.content and is_scored(snapshot, bundle.model, shelf):
                common = basis, (attempt := next_attempt(snapshot, last))
                work = partial(pieces, bundle, judged, common), partial(gathered, bundle, attempt)
                tasks.append(ShelfTask(Scope(camera, shelf), (common, judged.object), *work))
            else:
                tasks += kept(last)
    return tasks


def _plan_counts(snapshot: Snapshot, cut: int) -> Plan[Counts, RunCounts]:
    def prepare(runs: list[ObservedRun]) -> Work[RunCounts]:
        from iact_assets.pipeline.sources.counting import count_run

        model = runs[0].bundle.model
        learnt = snapshot.remember(("learnt", model.model_id), lambda: snapshot.registry.refined_on(model))
        refined_on = learnt.intersection(file_id for observed in runs for file_id in observed.run.file_ids)
        return partial(count_run, snapshot.context, runs, refined_on)

    def gather(bundle: Bundle, runs: list[Result[RunCounts]]) -> Work[Counts]:
        from iact_assets.pipeline.sources.counting import count_shelf

        return partial(count_shelf, snapshot.context, bundle, runs)

    return _plan_runs(RUN_COUNTS, snapshot, cut, prepare, gather)


RUN_COUNTS = Step(
    "run_counts",
    "analysis",
    "Each used run's events around its source and in reflected OFF regions, after cuts made for its own sky.",
    Counts,
    reads=(HILLAS_FEATURES, CHAMPION, PREDICTIONS, IRFS, MEASURED_RUNS, OBSERVATIONS),
    plan=_plan_counts,
    version=3,
    needs="observed runs, and cuts from irfs",
    piece=RunCounts,
    overview=lambda results: {"shelves of runs": len(results)},
    views=("source_detection",),
)


def _plan_detection(snapshot: Snapshot, cut: int) -> Plan[Detected]:
    def prepare(bundle: Bundle, shelves: list[Result[Counts]]) -> Work[Detected]:
        from iact_assets.pipeline.sources.counting import detect_sources

        return partial(detect_sources, snapshot.context, bundle, shelves)

    tasks: Plan[Detected] = []
    for bundle in bundles(snapshot, cut):
        counted = snapshot.results(RUN_COUNTS, cut).values()
        if shelves := sorted(
            (r for r in counted if r.summary.bundle_id == bundle.result.fingerprint), key=lambda r: r.scope
        ):
            inputs = [result.object for result in shelves]
            tasks.append(Task(Scope(bundle.model.camera), inputs, partial(prepare, bundle, shelves)))
    return tasks


DETECTION = Step(
    "source_detection",
    "analysis",
    "For each source, over all its runs: theta-squared, a sky map, and excess and signed Li & Ma significance.",
    Detected,
    reads=(CHAMPION, IRFS, RUN_COUNTS),
    plan=_plan_detection,
    needs="observed runs, and cuts from irfs",
    views=("source_detection", "theta_squared"),
)


def detections(snapshot: Snapshot) -> list[SourceTotals]:
    """For each camera, cut and source, lowest cut first."""
    results = (found for cut in snapshot.settings.cuts for _, found in sorted(snapshot.results(DETECTION, cut).items()))
    return [totals for result in results for totals in result.summary.sources]


def _plan_dl3(snapshot: Snapshot, cut: int) -> Plan[EventLists, EventLists]:
    def prepare(runs: list[ObservedRun]) -> Work[EventLists]:
        from iact_assets.pipeline.sources.event_lists import write_event_lists

        return partial(write_event_lists, snapshot.context, runs)

    def gather(bundle: Bundle, runs: list[Result[EventLists]]) -> Work[EventLists]:
        return partial(_sum_event_lists, [result.summary for result in runs])

    return _plan_runs(DL3, snapshot, cut, prepare, gather)


def _sum_event_lists(lists: list[EventLists], folder: object = None) -> EventLists:
    return EventLists(
        n_runs=sum(some.n_runs for some in lists),
        n_events=sum(some.n_events for some in lists),
        omitted=joined([some.omitted for some in lists]),
    )


def dl3_notes(results: list[Result[EventLists]]) -> list[str]:
    return omission_notes("no DL3", [result.summary.omitted for result in results])


def _dl3_overview(results: list[Result[EventLists]]) -> dict[str, object]:
    total = _sum_event_lists([result.summary for result in results])
    shown = {
        "runs": total.n_runs,
        "events": total.n_events,
        "export": f"iact export dl3 --cut {results[0].cut} --out DIR",
    }
    return shown | ({"not made": "; ".join(notes)} if (notes := dl3_notes(results)) else {})


DL3 = Step(
    "dl3",
    "analysis",
    "For each used run, its gamma-like events with its own point-like IRFs, in the GADF format that Gammapy reads.",
    EventLists,
    reads=(HILLAS_FEATURES, CHAMPION, PREDICTIONS, IRFS, OBSERVATIONS),
    plan=_plan_dl3,
    version=3,
    needs="observed runs, and cuts from irfs",
    piece=EventLists,
    overview=_dl3_overview,
    notes=dl3_notes,
)

STEPS: tuple[Step[Any, Any], ...] = (MEASURED_RUNS, OBSERVATIONS, IRFS, RUN_COUNTS, DETECTION, DL3)
