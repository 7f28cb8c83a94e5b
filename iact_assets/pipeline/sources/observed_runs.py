"""A used run together with a champion: its own cuts and response, and its gamma-like events."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from iact_assets.analysis.errors import MissingInputError
from iact_assets.analysis.grid import gamma_corners
from iact_assets.analysis.observations import Observation
from iact_assets.analysis.run_response import RunResponse, run_response
from iact_assets.analysis.runs import POINTING_COLUMNS, Run, gamma_like_events
from iact_assets.analysis.selection import Cuts
from iact_assets.analysis.settings import AnalysisSettings
from iact_assets.pipeline.engine.context import Context, FilePart
from iact_assets.pipeline.models.scored_parts import ScoredPart
from iact_assets.pipeline.models.stored_predictions import with_predictions
from iact_assets.pipeline.sources.bundles import Bundle
from iact_assets.pipeline.sources.library import stored_library
from iact_assets.pipeline.sources.nodes import Nodes, gammas_name
from iact_assets.science.arrays import Columns, take_rows
from iact_assets.store.objects import fingerprint, make_object

_FEATURES = ("obs_id", "event_id", "tel_id", *POINTING_COLUMNS)
_SCORES = ("gammaness", "reco_energy", "reco_ra", "reco_dec")
_LEAST_LIGHT_BY_SCALING = 0.85
"""Down to here, the stored images can stand in for dimmed ones, with their energies scaled."""
_RESPONSE_FILE = "response.npz"


@dataclass(frozen=True)
class ObservedRun:
    observation: Observation
    parts: list[ScoredPart]
    bundle: Bundle
    simulations: list[FilePart]

    @property
    def run(self) -> Run:
        assert self.observation.measured.run
        return self.observation.measured.run

    def response(self, context: Context, gone: list[str]) -> tuple[RunResponse | None, list[str]]:
        """With the objects that keep it. None if no gammas have thrown counts.

        Raises MissingInputError, and adds to `gone` any simulation file that it lacked.
        """
        bundle, measured = self.bundle, self.observation.measured
        if not set(measured.file_ids) <= {scored.found.file_id for scored in self.parts}:
            raise MissingInputError("the champion has not scored all of its files")
        library = stored_library(context.layout, bundle.result.summary.library)
        if not library.simulations.gammas:
            return None, []
        sky, gap_deg = self.observation.sky, context.settings.selection.max_node_gap_deg
        # Coarser, so that runs under one sky share a response.
        sky = replace(sky, zenith_deg=round(sky.zenith_deg * 4) / 4, noise_pe=sky.noise_pe and round(sky.noise_pe, 2))
        corners = gamma_corners(library.simulations.gammas, sky, measured.offset_deg, gap_deg)

        def make(folder: Path) -> None:
            wobble_deg, range_tev = bundle.irfs(context).cuts.wobble_offset_deg, library.simulations.energy_range_tev
            nodes = Nodes(context, library, self.simulations, wobble_deg, gone)
            try:
                gammas = [(corner, nodes.gammas(corner.node, bundle.model)) for corner in corners]
            except MissingInputError:
                undimmed = gamma_corners(
                    library.simulations.gammas, replace(sky, light=1), measured.offset_deg, gap_deg
                )
                if sky.light < _LEAST_LIGHT_BY_SCALING:
                    raise
                gammas = [(corner, nodes.gammas(corner.node, bundle.model)) for corner in undimmed]
            settings = AnalysisSettings(**bundle.result.summary.settings)
            threshold_pe = max(measured.threshold_pe, bundle.model.intensity_cut)
            run_response(gammas, sky, threshold_pe, settings, wobble_deg, range_tev).write(folder / _RESPONSE_FILE)

        key = fingerprint(bundle.result.fingerprint, corners, sky.zenith_deg, sky.light, measured.threshold_pe)
        make_object(context.layout, name := f"response-{key}", type(None), make)
        nodes = [gammas_name(corner.node, bundle.model) for corner in corners]
        kept = [name, *(node for node in nodes if (context.layout.objects / node).exists())]
        return RunResponse.read(context.layout.objects / name / _RESPONSE_FILE), kept

    def gamma_like_chunks(self, context: Context, cuts: Cuts) -> Iterator[tuple[Columns, int]]:
        """Each with the number of images that it was selected from."""
        for scored in self.parts:
            for images in with_predictions(context, scored, _FEATURES, _SCORES):
                own = (images["obs_id"] == self.run.obs_id) & (images["tel_id"] == self.run.tel_id)
                yield gamma_like_events(take_rows(images, own), cuts, self.run), int(own.sum())
