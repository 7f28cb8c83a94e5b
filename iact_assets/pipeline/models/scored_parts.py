"""File parts together with a model's predictions for them."""

from dataclasses import dataclass

from iact_assets.pipeline.engine.context import FilePart
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.models.steps import PREDICTIONS, scope_of
from iact_assets.pipeline.models.summaries import PartPredictions
from iact_assets.store.records import ModelRecord, Result, Scope


@dataclass(frozen=True)
class ScoredPart:
    """`predictions` is None if the part has no image above the cut. Its showers and its live time still count."""

    found: FilePart
    predictions: Result[PartPredictions] | None

    @property
    def inputs(self) -> object:
        return self.found.inputs, self.predictions.fingerprint if self.predictions else None


def scored_parts(snapshot: Snapshot, model: ModelRecord, shelf: int) -> list[ScoredPart]:
    """The parts of a shelf in which the model has scored every image above its cut. Mere copies are left out."""
    results, scored = snapshot.pieces(PREDICTIONS, model.intensity_cut, Scope(model.camera, shelf)), []
    for found in snapshot.shelf(shelf).parts:
        part = found.part
        if part.camera == model.camera and part.has_images and model.suits(part.cleaning) and not found.is_only_a_copy:
            result = results.get(scope_of(found))
            if not found.n_images or found.brightest_pe < model.intensity_cut:
                scored.append(ScoredPart(found, None))
            elif result and result.is_whole and (result.summary.model_id, result.part) == (model.model_id, found.key):
                scored.append(ScoredPart(found, result))
    return scored
