"""A bundle is a champion with its cleaning, cuts and IRFs: the result of the irfs step for one camera and cut."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from iact_assets.pipeline.engine.snapshot import FilePart, Snapshot
from iact_assets.pipeline.steps.predictions import scope_of
from iact_assets.science.outcomes import Outcome
from iact_assets.store.records import ModelRecord, Result

if TYPE_CHECKING:
    from iact_assets.analysis.irfs import Irfs

NETWORK = "network"


@dataclass(frozen=True)
class Bundle:
    result: Result
    model: ModelRecord

    @property
    def keys(self) -> dict[str, Any]:
        """The columns that name it in the views."""
        return bundle_keys(self.model, self.result.fingerprint)

    def irfs(self, snapshot: Snapshot, method: str = NETWORK) -> Irfs:
        from iact_assets.analysis.irfs import Irfs

        return Irfs.read(snapshot.folder_of(self.result) / irfs_file(method))


@dataclass(frozen=True)
class ScoredPart:
    """`predictions` is None if the part has no image above the cut. Its showers and its live time still count."""

    found: FilePart
    predictions: Result | None

    @property
    def inputs(self) -> tuple[str, str, str | None]:
        return self.found.file_id, self.found.key, self.predictions.fingerprint if self.predictions else None


def bundles(snapshot: Snapshot, cut: int) -> list[Bundle]:
    """Those of the present champions for which cuts could be chosen."""
    results = snapshot.results("irfs", cut)
    return [
        Bundle(result, champion)
        for champion in snapshot.registry.champions(cut)
        if (result := results.get(champion.camera))
        and result.summary["model_id"] == champion.model_id
        and result.summary["has_cuts"]
    ]


def scored_parts(snapshot: Snapshot, model: ModelRecord, parts: list[FilePart]) -> list[ScoredPart]:
    """Those of the parts in which the model has scored every image above its cut. Mere copies are left out."""
    results, scored = snapshot.results("predictions", model.intensity_cut), []
    for found in parts:
        if found.part.has_images and model.suits(found.part) and not _is_all_duplicates(snapshot, found):
            result = results.get(scope_of(found))
            brightest_pe = max(found.part.brightest_labelled_pe, found.part.brightest_observed_pe)
            if not found.n_images or brightest_pe < model.intensity_cut:
                scored.append(ScoredPart(found, None))
            elif result and (result.summary["model_id"], result.part) == (model.model_id, found.key):
                scored.append(ScoredPart(found, result))
    return scored


def bundle_keys(model: ModelRecord, bundle_id: str) -> dict[str, Any]:
    keys = {"model_id": model.model_id, "camera": model.camera, "intensity_cut": model.intensity_cut}
    return keys | {"bundle_id": bundle_id}


def irfs_file(method: str) -> str:
    return f"{method}_irfs.npz"


def _is_all_duplicates(snapshot: Snapshot, found: FilePart) -> bool:
    if found.shadow is None:
        return False
    counts = snapshot.counts_of(found.file_id)
    return counts[Outcome.DUPLICATE.count_column] == counts["n_read"]
