"""Cuts and response functions for each champion, with the baselines' beside them."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from iact_assets.analysis.errors import MissingInputError
from iact_assets.analysis.irfs import Irfs, measure_irfs
from iact_assets.pipeline.engine.context import Context
from iact_assets.pipeline.ingest.images import camera_of
from iact_assets.pipeline.models.scored_parts import ScoredPart
from iact_assets.pipeline.models.summaries import Tensors
from iact_assets.pipeline.sources.bundles import NETWORK, bundle_keys, irfs_file
from iact_assets.pipeline.sources.library import SimulationFiles
from iact_assets.pipeline.sources.simulated_events import held_out_events, with_baseline_scores
from iact_assets.pipeline.sources.summaries import Response
from iact_assets.reports.figures import png_bytes
from iact_assets.reports.source_figures import DPI, response_figure, sensitivity_figure
from iact_assets.science.arrays import Columns
from iact_assets.science.columns import PROTON, TEST
from iact_assets.simulation.telescopes import field_radius_deg
from iact_assets.store.records import ModelRecord, Result, Summary
from iact_assets.store.tables import write_view_columns


def measure_response(
    context: Context,
    champion: ModelRecord,
    parts: list[ScoredPart],
    simulations: SimulationFiles,
    tensors: Result[Tensors] | None,
    baseline: Result[Summary] | None,
    inputs: object,
    bundle_id: str,
    folder: Path,
) -> Response:
    settings, camera, keys = context.settings.analysis, champion.camera, bundle_keys(champion, bundle_id)
    summary = Response(
        inputs=inputs,
        model_id=champion.model_id,
        settings=asdict(settings),
        from_our_simulator=any(scored.found.file.info.from_our_simulator for scored in parts),
        has_cuts=False,
        shown={"bundle": bundle_id, "model": champion.model_id},
    )
    wobble_offset_deg = settings.wobble_offset_for(camera, field_radius_deg(camera_of(context, camera)))
    held_out = held_out_events(context, parts, simulations.untriggered)
    events, productions, keys = held_out.events, held_out.productions, keys | {"zenith": held_out.zenith_deg}
    try:
        measured = {NETWORK: measure_irfs(events, productions, settings, wobble_offset_deg)}
    except MissingInputError as missing:
        return replace(summary, notes=[f"{missing}, so there are no IRFs, detection or DL3"])
    model_ids, notes = {NETWORK: champion.model_id}, list(measured[NETWORK].notes)
    if tensors and baseline:
        for method, model_ids[method], scored in with_baseline_scores(context, events, tensors, baseline):
            try:
                measured[method] = measure_irfs(scored, productions, settings, wobble_offset_deg)
            except MissingInputError as missing:
                notes.append(f"{method}: {missing}")
    _write(folder, measured, {method: keys | {"method": method, "model_id": model_ids[method]} for method in measured})
    _draw(folder, measured, settings.sensitivity_hours)
    simulations.library(context)
    cut_flow = _cut_flow(events, measured[NETWORK])
    return replace(
        summary, has_cuts=True, notes=notes, cut_flow=cut_flow, library=simulations.name, uses=[simulations.name]
    )


def _write(folder: Path, measured: dict[str, Irfs], keys: dict[str, dict[str, Any]]) -> None:

    for method, irfs in measured.items():
        (folder / irfs_file(method)).write_bytes(irfs.to_bytes())
    write_view_columns(folder, "irfs", (keys[method] | irfs.performance for method, irfs in measured.items()))
    areas = (keys[method] | irfs.response.area_columns() for method, irfs in measured.items() if irfs.response)
    write_view_columns(folder, "effective_area", areas)


def _draw(folder: Path, measured: dict[str, Irfs], hours: float) -> None:

    for name, figure in (("sensitivity", sensitivity_figure(measured, hours)), ("response", response_figure(measured))):
        if figure is not None:
            (folder / f"{name}.png").write_bytes(png_bytes(figure, DPI))


def _cut_flow(events: Columns, irfs: Irfs) -> dict[str, list[int | None]]:
    """Test images above the intensity cut, after the gammaness cut, and for gammas after the theta cut."""

    tested, is_hadron = events["split"] == TEST, events["true_shower_primary_id"] >= PROTON
    gammas, hadrons = tested & (events["true_shower_primary_id"] <= 0), tested & is_hadron
    gamma_like, selected = irfs.cuts.is_gamma_like(events), irfs.cuts.selects(events)
    return {
        "test gammas": [int(rows.sum()) for rows in (gammas, gammas & gamma_like, gammas & selected)],
        "test hadrons": [int(hadrons.sum()), int((hadrons & gamma_like).sum()), None],
    }
