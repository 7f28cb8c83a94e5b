"""source_detection: excess and significance of each source, run by run."""

from functools import partial
from pathlib import Path

from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import Step, Task
from iact_assets.pipeline.sources.bundles import Bundle, ScoredPart, bundles, scored_parts
from iact_assets.store.objects import Summary


def plan(snapshot: Snapshot, cut: int) -> list[Task]:
    tasks = []
    for bundle in bundles(snapshot, cut):
        if parts := scored_parts(snapshot, bundle.model, snapshot.observed_parts(bundle.model.camera)):
            inputs = (bundle.keys, snapshot.settings.source, [scored.inputs for scored in parts])
            tasks.append(Task(bundle.model.camera, inputs, partial(_make, snapshot, bundle, parts)))
    return tasks


def detections(snapshot: Snapshot) -> list[Summary]:
    """The totals for each camera, cut and source, lowest cut first; `detection_sentence` puts one in words."""
    return [
        totals
        for cut in snapshot.settings.cuts
        for _, result in sorted(snapshot.results(STEP.name, cut).items())
        for totals in result.summary["sources"]
    ]


def detection_sentence(totals: Summary) -> str:
    sentence = (
        "{source}, {camera} above {intensity_cut} p.e.: {significance:.1f} sigma, {excess:,.0f} excess events "
        "({n_on:,} ON, {n_off:,} OFF, alpha {alpha:.2f}) in {minutes:.3g} min of live time"
    ).format(**totals, minutes=totals["live_time_s"] / 60)
    if totals["from_our_simulator"]:
        sentence += ", simulated"
    if totals["n_refined_runs"]:
        sentence += "; the model was refined on {n_refined_runs} of the {n_runs} runs".format(**totals)
        if totals["n_refined_runs"] < totals["n_runs"]:
            sentence += f", and the others give {totals['unrefined_significance']:.1f} sigma"
    return sentence


def _make(snapshot: Snapshot, bundle: Bundle, parts: list[ScoredPart], folder: Path) -> Summary:
    from iact_assets.pipeline.sources.counting import detect_sources
    from iact_assets.reports.figures import png_bytes
    from iact_assets.reports.source_figures import DPI, detection_figure
    from iact_assets.store.tables import write_view_rows

    cuts = bundle.irfs(snapshot).cuts
    found, notes, objects = detect_sources(snapshot, bundle, cuts, parts)
    write_view_rows(folder, "source_detection", (bundle.keys | row for source in found for row in source.rows()))
    write_view_rows(
        folder, "theta_squared", (bundle.keys | row for source in found for row in source.theta2_rows(cuts))
    )
    ours = {scored.found.file_id for scored in parts if scored.found.file.info["from_our_simulator"]}
    sources: list[Summary] = []
    for number, source in enumerate(found, start=1):
        is_ours = any(ours.intersection(counted.run.file_ids) for counted in source.runs)
        sources.append(
            bundle.keys | source.totals() | {"from_our_simulator": is_ours, "picture": f"source_{number}.png"}
        )
        (folder / sources[-1]["picture"]).write_bytes(png_bytes(detection_figure(source, cuts), DPI))
    shown = {f"detection {number}": detection_sentence(totals) for number, totals in enumerate(sources, start=1)}
    return {"sources": sources, "shown": shown, "notes": notes, "uses": objects}


STEP = Step(
    "source_detection",
    "analysis",
    "Theta-squared with reflected OFF regions, a sky map, and excess and signed Li & Ma significance for each run and "
    "cumulatively. The source is that of iact.toml, or else each run's own target.",
    after=("irfs", "predictions"),
    plan=plan,
    needs="observed runs, and cuts from irfs",
    views=("source_detection", "theta_squared"),
)
