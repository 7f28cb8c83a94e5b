"""Every model ever trained, and which is champion. The champion follows from replaying the decisions."""

from dataclasses import dataclass, field

import msgspec

from iact_assets.store.layout import StoreError
from iact_assets.store.ledger import LedgerState
from iact_assets.store.records import Decision, ModelRecord


@dataclass
class Title:
    """The championship of one camera and cut."""

    holders: list[str] = field(default_factory=list)
    """Oldest first, ending with the champion. A rollback removes the last."""
    is_pinned: bool = False
    deposed_by_user: set[str] = field(default_factory=set)

    def apply(self, decision: Decision) -> None:
        if decision.action in ("pin", "unpin"):
            self.is_pinned = decision.action == "pin"
        # A pin can land while the gate is still deciding, so it is enforced here too.
        elif decision.action != "refuse" and (decision.by_user or not self.is_pinned):
            if decision.by_user:
                self.deposed_by_user = (self.deposed_by_user | set(self.holders[-1:])) - {decision.model_id}
            if decision.action == "rollback":
                self.holders.pop()
            elif self.holders[-1:] != [decision.model_id]:
                self.holders.append(decision.model_id)


@dataclass(frozen=True)
class Registry:
    models: dict[str, ModelRecord]
    """By model_id, oldest first."""
    titles: dict[tuple[str, int], Title]

    @classmethod
    def from_ledger(cls, ledger: LedgerState) -> Registry:
        models = {
            model["model_id"]: msgspec.convert(
                model | {"object": result.object, "created_at": result.finished_at}, ModelRecord
            )
            for result in sorted(ledger.results, key=lambda result: result.finished_at)
            for model in result.summary.get("models", ())
        }
        titles: dict[tuple[str, int], Title] = {}
        for decision in ledger.decisions:
            titles.setdefault((decision.camera, decision.cut), Title()).apply(decision)
        return cls(models, titles)

    def model(self, model_id: str) -> ModelRecord:
        if model_id not in self.models:
            raise StoreError(f"There is no model {model_id!r}. `iact models` lists them.")
        return self.models[model_id]

    def network(self, model_id: str) -> ModelRecord:
        if (model := self.model(model_id)).kind == "baseline":
            raise StoreError(f"{model_id} is a baseline. Only its scores are kept, for comparison; name a network.")
        return model

    def title(self, camera: str, cut: int) -> Title:
        return self.titles.get((camera, cut), Title())

    def champion(self, camera: str, cut: int) -> ModelRecord | None:
        holders = self.title(camera, cut).holders
        return self.models.get(holders[-1]) if holders else None

    def champions(self, cut: int | None = None) -> list[ModelRecord]:
        """Of one cut or of all, by camera and cut."""
        found = (self.champion(*key) for key in sorted(self.titles) if cut in (None, key[1]))
        return [champion for champion in found if champion]

    def lineage(self, model: ModelRecord) -> list[ModelRecord]:
        """The model, then its parent, and so on to a supervised one."""
        found = [model]
        while found[-1].parent_id:
            found.append(self.model(found[-1].parent_id))
        return found

    def supervised_ancestor(self, model: ModelRecord) -> ModelRecord:
        return self.lineage(model)[-1]

    def refined_on(self, model: ModelRecord) -> set[str]:
        """The file_id of each observed run that it, or a model it descends from, learnt from."""
        return {file_id for found in self.lineage(model) for file_id in found.refined_on}
