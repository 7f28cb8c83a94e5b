"""irfs: cuts and response functions for each champion, with the baselines' beside them."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from iact_assets.analysis.errors import MissingInputError
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import Step, Task
from iact_assets.pipeline.sources.bundles import NETWORK, ScoredPart, bundle_keys, bundles, irfs_file, scored_parts
from iact_assets.store.objects import Summary, fingerprint
from iact_assets.store.records import ModelRecord, Result

if TYPE_CHECKING:
    from iact_assets.analysis.irfs import Irfs
    from iact_assets.science.arrays import Columns


def plan(snapshot: Snapshot, cut: int) -> list[Task]:
    tasks, made = [], {bundle.model.model_id: bundle.result for bundle in bundles(snapshot, cut)}
    for champion in snapshot.registry.champions(cut):
        camera = champion.camera
        simulated = [
            found
            for found in snapshot.parts
            if found.part.camera == camera and (found.part.brightest_labelled_pe >= 0 or found.file.info["productions"])
        ]
        parts, baseline = scored_parts(snapshot, champion, simulated), _baseline(snapshot, camera, cut)
        if snapshot.registry.title(camera, cut).is_pinned and champion.model_id in made:
            inputs = made[champion.model_id].summary["inputs"]  # as they were, so the bundle is never out of date
        elif any(scored.predictions for scored in parts):
            untriggered = sorted(file.digest for file in snapshot.files.values() if not file.parts)
            data = fingerprint([scored.found.key for scored in parts], untriggered, baseline and baseline.fingerprint)
            inputs = [champion.model_id, asdict(snapshot.settings.analysis), data]
        else:
            continue
        tasks.append(Task(camera, inputs, partial(_make, snapshot, champion, parts, inputs)))
    return tasks


def pinned_notes(snapshot: Snapshot) -> list[str]:
    return [
        f"{bundle.model.model_id} is pinned, so it keeps the [analysis] settings that it was pinned with."
        for cut in snapshot.settings.cuts
        for bundle in bundles(snapshot, cut)
        if snapshot.registry.title(bundle.model.camera, cut).is_pinned
        and bundle.result.summary["settings"] != asdict(snapshot.settings.analysis)
    ]


def _baseline(snapshot: Snapshot, camera: str, cut: int) -> Result | None:
    """Its scores are only of use with the tensors that it was trained on."""
    tensors, baseline = (snapshot.results(step, cut).get(camera) for step in ("square_tensors", "hillas_baseline"))
    if tensors is None or baseline is None:
        return None
    trained_on = {entry["data_fingerprint"] for entry in baseline.summary["models"]}
    return baseline if trained_on == {tensors.summary["provenance"]["data_fingerprint"]} else None


def _make(snapshot: Snapshot, champion: ModelRecord, parts: list[ScoredPart], inputs: object, folder: Path) -> Summary:
    from iact_assets.analysis.irfs import measure_irfs
    from iact_assets.pipeline.ingest.images import camera_of
    from iact_assets.pipeline.sources.simulated_events import held_out_events, with_baseline_scores
    from iact_assets.simulation.telescopes import field_radius_deg

    settings, camera, cut = snapshot.settings.analysis, champion.camera, champion.intensity_cut
    keys = bundle_keys(champion, fingerprint(camera, inputs))
    summary: Summary = {
        "inputs": inputs,
        "model_id": champion.model_id,
        "cleaning": champion.cleaning,
        "settings": asdict(settings),
        "from_our_simulator": any(scored.found.file.info["from_our_simulator"] for scored in parts),
        "shown": {"bundle": keys["bundle_id"], "model": champion.model_id},
    }
    wobble_offset_deg = settings.wobble_offset_for(camera, field_radius_deg(camera_of(snapshot, camera)))
    events, productions = held_out_events(snapshot, parts)
    try:
        measured = {NETWORK: measure_irfs(events, productions, settings, wobble_offset_deg)}
    except MissingInputError as missing:
        return summary | {"has_cuts": False, "notes": [f"{missing}, so there are no IRFs, detection or DL3"]}
    model_ids, notes = {NETWORK: champion.model_id}, list(measured[NETWORK].notes)
    if baseline := _baseline(snapshot, camera, cut):
        tensors = snapshot.results("square_tensors", cut)[camera]
        for method, model_ids[method], scored in with_baseline_scores(snapshot, events, tensors, baseline):
            try:
                measured[method] = measure_irfs(scored, productions, settings, wobble_offset_deg)
            except MissingInputError as missing:
                notes.append(f"{method}: {missing}")
    _write(folder, measured, {method: keys | {"method": method, "model_id": model_ids[method]} for method in measured})
    _draw(folder, measured, settings.sensitivity_hours)
    return summary | {"has_cuts": True, "notes": notes, "cut_flow": _cut_flow(events, measured[NETWORK])}


def _write(folder: Path, measured: dict[str, Irfs], keys: dict[str, dict[str, Any]]) -> None:
    from iact_assets.store.tables import write_view_columns

    for method, irfs in measured.items():
        (folder / irfs_file(method)).write_bytes(irfs.to_bytes())
    write_view_columns(folder, "irfs", (keys[method] | irfs.performance for method, irfs in measured.items()))
    areas = (keys[method] | irfs.response.area_columns() for method, irfs in measured.items() if irfs.response)
    write_view_columns(folder, "effective_area", areas)


def _draw(folder: Path, measured: dict[str, Irfs], hours: float) -> None:
    from iact_assets.reports.figures import png_bytes
    from iact_assets.reports.source_figures import DPI, response_figure, sensitivity_figure

    for name, figure in (("sensitivity", sensitivity_figure(measured, hours)), ("response", response_figure(measured))):
        if figure is not None:
            (folder / f"{name}.png").write_bytes(png_bytes(figure, DPI))


def _cut_flow(events: Columns, irfs: Irfs) -> dict[str, list[int | None]]:
    """Test images above the intensity cut, after the gammaness cut, and for gammas after the theta cut."""
    from iact_assets.science.columns import PROTON, TEST

    tested, is_hadron = events["split"] == TEST, events["true_shower_primary_id"] >= PROTON
    gammas, hadrons = tested & (events["true_shower_primary_id"] <= 0), tested & is_hadron
    gamma_like, selected = irfs.cuts.is_gamma_like(events), irfs.cuts.selects(events)
    return {
        "test gammas": [int(rows.sum()) for rows in (gammas, gammas & gamma_like, gammas & selected)],
        "test hadrons": [int(hadrons.sum()), int((hadrons & gamma_like).sum()), None],
    }


STEP = Step(
    "irfs",
    "analysis",
    "Gammaness and theta cuts from validation gammas; effective area, energy dispersion, resolutions and sensitivity "
    "from test events, for the champion and the Hillas baselines. A pinned champion keeps the ones it has.",
    after=("predictions", "hillas_baseline"),
    plan=plan,
    needs="a champion's predictions for simulated gammas",
    views=("irfs", "effective_area"),
)
