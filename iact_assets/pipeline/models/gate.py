"""The gate that a newly trained network must pass, and how either gate records its verdict."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from iact_assets.pipeline.engine.context import Context
from iact_assets.pipeline.engine.registry import Title
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.models.summaries import Tensors
from iact_assets.store.records import Decision, ModelRecord, Result, Summary

_DECISIONS_SHOWN = 10


@dataclass(frozen=True)
class Standing:
    """The championship that a model competes for."""

    title: Title
    champion: ModelRecord | None
    latest: list[Decision]

    @classmethod
    def of(cls, snapshot: Snapshot, model: ModelRecord) -> Standing:
        place = model.camera, model.intensity_cut
        latest = [made for made in snapshot.ledger.decisions if (made.camera, made.cut) == place][-_DECISIONS_SHOWN:]
        return cls(snapshot.registry.title(*place), snapshot.registry.champion(*place), latest)

    def verdict(self, model: ModelRecord, is_promoted: bool, reason: str) -> Summary:
        action: Any = "promote" if is_promoted else "refuse"
        decision = Decision(model.camera, model.intensity_cut, action, model.model_id, reason)
        newest_first = [*self.latest, decision][::-1][:_DECISIONS_SHOWN]
        shown = {
            "champion": ((None if is_promoted else self.champion) or model).model_id,
            "decision": action,
            "reason": reason,
            "history": "".join(f"- **{made.action}** `{made.model_id}`: {made.reason}\n" for made in newest_first),
        }
        return Summary(decision=decision, shown=shown)


@dataclass(frozen=True)
class Contest:
    context: Context
    standing: Standing
    challenger: ModelRecord
    untainted: ModelRecord | None
    """The champion, or its nearest ancestor that learnt from no withdrawn run."""
    ancestor: ModelRecord | None
    """The supervised model that the champion is, or descends from."""
    present_parts: set[str]
    """The keys and contents of the simulations in use."""
    tensors: Result[Tensors]

    def __call__(self, folder: Path) -> Summary:
        challenger, ancestor, verdict = self.challenger, self.ancestor, self.standing.verdict
        incumbent, title = self.standing.champion, self.standing.title
        if not (incumbent and ancestor and self.untainted):
            return verdict(challenger, True, "the first model for this camera and cut")
        if not title.is_pinned and self.untainted != incumbent:
            return verdict(
                self.untainted, True, f"{incumbent.model_id} was refined on a run that has since been withdrawn"
            )
        if ancestor.model_id == challenger.model_id or challenger.model_id in title.deposed_by_user:
            return Summary(shown={"champion": incumbent.model_id, "decision": "no new challenger"})
        if title.is_pinned:
            return verdict(challenger, False, f"{incumbent.model_id} is pinned")
        if not self._still_has_images_of(ancestor):
            reason = f"{incumbent.model_id} learnt from images that have since been changed or withdrawn"
            return verdict(challenger, True, reason)
        # A refined champion is tuned to observed data; on simulations its ancestor is the fair opponent.
        return verdict(challenger, *self._against(ancestor))

    def _still_has_images_of(self, model: ModelRecord) -> bool:
        """In whichever files they now come."""
        import numpy as np

        from iact_assets.pipeline.models.training_data import LEARNT_FILE, TrainingData

        if self.present_parts.issuperset(model.training_parts):
            return True
        learnt, data = self.context.folder_of(model) / LEARNT_FILE, TrainingData.of(self.context, self.tensors)
        is_alike = learnt.exists() and model.cleaning == self.challenger.cleaning
        return is_alike and bool(np.isin(np.load(learnt), data.image_digests(data.train)).all())

    def _against(self, incumbent: ModelRecord) -> tuple[bool, str]:
        from iact_assets.learning.model import load_model
        from iact_assets.pipeline.models.training_data import TrainingData
        from iact_assets.science.comparison import compare_scores

        if lost := set(incumbent.tasks) - set(self.challenger.tasks):
            return False, f"it does not give {' or '.join(sorted(lost))}, which {incumbent.model_id} does"
        if gained := set(self.challenger.tasks) - set(incumbent.tasks):
            return True, f"it adds {' and '.join(sorted(gained))} to what {incumbent.model_id} gives"
        data = TrainingData.of(self.context, self.tensors)
        rows = data.with_pixels(data.validation)
        old, new = (
            load_model(self.context.folder_of(m)).predict(data.images, rows) for m in (incumbent, self.challenger)
        )
        differences = compare_scores(data.columns(rows), old, new)
        worse = [difference for difference in differences if difference.is_worse]
        verdict = f"{'worse' if worse else 'no worse'} than {incumbent.model_id} on {len(rows)} validation images"
        return not worse, f"{verdict}: {'; '.join(map(str, worse or differences))}"
