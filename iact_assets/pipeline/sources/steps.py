"""The steps from predictions to response, detections and DL3."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from iact_assets.pipeline.engine.shelves import by_content
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import HILLAS_FEATURES, Plan, ShelfTask, Step, Task, Work, kept
from iact_assets.pipeline.models.scored_parts import ScoredPart, scored_parts
from iact_assets.pipeline.models.steps import BASELINE, CHAMPION, PREDICTIONS, TENSORS, has_images_to_score, is_scored
from iact_assets.pipeline.sources.bundles import Bundle
from iact_assets.pipeline.sources.summaries import (
    Counts,
    Detected,
    EventLists,
    Response,
    RunCounts,
    SourceTotals,
    joined,
    omission_notes,
)
from iact_assets.store.objects import fingerprint
from iact_assets.store.records import ModelRecord, Result, Scope, Summary


def _plan_irfs(snapshot: Snapshot, cut: int) -> Plan[Response]:
    def prepare(champion: ModelRecord, shelves: list[int], inputs: object) -> Work[Response]:
        from iact_assets.pipeline.sources.response import measure_response

        parts = [s for shelf in shelves for s in scored_parts(snapshot, champion, shelf) if s.found.is_simulation]
        parts.sort(key=lambda scored: by_content(scored.found))
        empty = (snapshot.shelf(index.number) for index in snapshot.indexes if index.untriggered)
        untriggered = [p for shelf in empty for f in shelf.files.values() if not f.parts for p in f.info.productions]
        tensors, baseline = snapshot.result(TENSORS, cut, champion.camera), _baseline(snapshot, champion.camera, cut)
        bundle_id = fingerprint(champion.camera, inputs, *IRFS.edition(snapshot, cut))
        arguments = champion, parts, untriggered, tensors, baseline, inputs, bundle_id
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
            untriggered = sorted(digest for index in snapshot.indexes for digest in index.untriggered)
            baseline = _baseline(snapshot, camera, cut)
            data = fingerprint(
                sum(s.simulated for s in shares.values()), untriggered, baseline and baseline.fingerprint
            )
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
    "Gammaness and theta cuts from validation gammas; effective area, energy dispersion, resolutions and sensitivity "
    "from test events, for the champion and the Hillas baselines. A pinned champion keeps the ones it has.",
    Response,
    reads=(HILLAS_FEATURES, TENSORS, BASELINE, CHAMPION, PREDICTIONS),
    plan=_plan_irfs,
    needs="a champion's predictions for simulated gammas",
    views=("irfs", "effective_area"),
)


def bundles(snapshot: Snapshot, cut: int) -> list[Bundle]:
    """Those of the present champions for which cuts could be chosen."""
    return [
        Bundle(result, champion)
        for champion in snapshot.registry.champions(cut)
        if (result := snapshot.result(IRFS, cut, champion.camera))
        and result.summary.model_id == champion.model_id
        and result.summary.has_cuts
    ]


def _plan_runs[S, P](
    step: Step[Any, Any],
    snapshot: Snapshot,
    cut: int,
    settings: object,
    prepare: Callable[[Bundle, int, list[ScoredPart]], Work[P]],
    gather: Callable[[Bundle, list[Result[P]]], Work[S]],
) -> Plan[S, P]:
    """A task for each shelf of observed runs, with a piece for each run number."""

    def pieces(bundle: Bundle, shelf: int, common: str) -> list[Task[P]]:
        by_run = defaultdict(list)
        for scored in scored_parts(snapshot, bundle.model, shelf):
            if scored.found.n_images and scored.found.part.brightest_observed_pe >= 0:
                for obs_id in {span[0] for span in scored.found.file.spans}:
                    by_run[obs_id].append(scored)
        return [
            Task(
                Scope(bundle.model.camera, name=str(obs_id)),
                (common, [scored.inputs for scored in parts]),
                partial(prepare, bundle, obs_id, parts),
            )
            for obs_id, parts in sorted(by_run.items())
        ]

    tasks: Plan[S, P] = []
    for bundle in bundles(snapshot, cut):
        camera, common = bundle.model.camera, fingerprint(bundle.keys, settings)
        for shelf, share in snapshot.shares(camera).items():
            if share.brightest_observed_pe < 0 or not any(map(bundle.model.suits, share.cleanings)):
                continue
            if is_scored(snapshot, bundle.model, shelf):
                work = partial(pieces, bundle, shelf, common), partial(gather, bundle)
                tasks.append(ShelfTask(Scope(camera, shelf), (common, share.content), *work))
            else:
                tasks += kept(snapshot.result(step, cut, camera, shelf))
    return tasks


def _plan_counts(snapshot: Snapshot, cut: int) -> Plan[Counts, RunCounts]:
    def prepare(bundle: Bundle, obs_id: int, parts: list[ScoredPart]) -> Work[RunCounts]:
        from iact_assets.pipeline.sources.counting import count_run

        learnt = snapshot.remember(
            ("learnt", bundle.model.model_id), lambda: snapshot.registry.refined_on(bundle.model)
        )
        refined_on = learnt.intersection(scored.found.file_id for scored in parts)
        return partial(count_run, snapshot.context, bundle, obs_id, parts, refined_on)

    def gather(bundle: Bundle, runs: list[Result[RunCounts]]) -> Work[Counts]:
        from iact_assets.pipeline.sources.counting import count_shelf

        return partial(count_shelf, snapshot.context, bundle, runs)

    return _plan_runs(RUN_COUNTS, snapshot, cut, snapshot.settings.source, prepare, gather)


RUN_COUNTS = Step(
    "run_counts",
    "analysis",
    "Each observed run's live time, and its events around the source and in reflected OFF regions. The source is that "
    "of iact.toml, or else the run's own target.",
    Counts,
    reads=(HILLAS_FEATURES, CHAMPION, PREDICTIONS, IRFS),
    plan=_plan_counts,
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
    def prepare(bundle: Bundle, obs_id: int, parts: list[ScoredPart]) -> Work[EventLists]:
        from iact_assets.pipeline.sources.event_lists import write_event_lists

        return partial(write_event_lists, snapshot.context, bundle, obs_id, parts)

    def gather(bundle: Bundle, runs: list[Result[EventLists]]) -> Work[EventLists]:
        return partial(_sum_event_lists, [result.summary for result in runs])

    return _plan_runs(DL3, snapshot, cut, None, prepare, gather)


def _sum_event_lists(lists: list[EventLists], folder: object = None) -> EventLists:
    return EventLists(
        n_runs=sum(some.n_runs for some in lists),
        n_events=sum(some.n_events for some in lists),
        omitted=joined([some.omitted for some in lists]),
        doubted=joined([some.doubted for some in lists]),
    )


def dl3_notes(results: list[Result[EventLists]]) -> list[str]:
    total = _sum_event_lists([result.summary for result in results])
    return omission_notes("no DL3", [total.omitted]) + omission_notes("fluxes will be biased", [total.doubted])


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
    "For each observed run, its gamma-like events with point-like IRFs, in the GADF format that Gammapy reads.",
    EventLists,
    reads=(HILLAS_FEATURES, CHAMPION, PREDICTIONS, IRFS),
    plan=_plan_dl3,
    needs="observed runs, and cuts from irfs",
    piece=EventLists,
    overview=_dl3_overview,
    notes=dl3_notes,
)

STEPS: tuple[Step[Any, Any], ...] = (IRFS, RUN_COUNTS, DETECTION, DL3)
