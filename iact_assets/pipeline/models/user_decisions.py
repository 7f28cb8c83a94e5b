"""Changing a champion by hand."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from iact_assets.pipeline.engine.publishing import publish
from iact_assets.pipeline.engine.registry import Registry
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.store.changes import change_ledger
from iact_assets.store.layout import Layout, StoreError
from iact_assets.store.records import Decision, ModelRecord


@dataclass(frozen=True)
class Choice:
    """A model, or the champions that match."""

    model_id: str | None = None
    camera: str | None = None
    cut: int | None = None

    def among(self, registry: Registry) -> list[ModelRecord]:
        if self.model_id:
            return [registry.network(self.model_id)]
        champions = registry.champions(self.cut)
        if found := [model for model in champions if (self.camera or model.camera).lower() == model.camera.lower()]:
            return found
        raise StoreError("No champion matches. `iact status` lists them.")


def promote(layout: Layout, model_id: str, reason: str) -> list[Decision]:
    return _decide(layout, lambda registry: _promotion(registry, registry.network(model_id), reason))


def pin(layout: Layout, choice: Choice) -> list[Decision]:
    def decisions(registry: Registry) -> list[Decision]:
        return [
            decision
            for model in choice.among(registry)
            for decision in (*_promotion(registry, model, "promoted to be pinned"), _by_user(model, "pin", "pinned"))
        ]

    return _decide(layout, decisions)


def unpin(layout: Layout, choice: Choice) -> list[Decision]:
    def decisions(registry: Registry) -> list[Decision]:
        pinned = [m for m in choice.among(registry) if registry.title(m.camera, m.intensity_cut).is_pinned]
        if not pinned:
            raise StoreError("No such champion is pinned.")
        return [_by_user(model, "unpin", "unpinned") for model in pinned]

    return _decide(layout, decisions)


def roll_back(layout: Layout, choice: Choice) -> list[Decision]:
    def decisions(registry: Registry) -> list[Decision]:
        model, *others = choice.among(registry)
        if others:
            raise StoreError("Several champions match. Name one, or give --cut and --camera.")
        title = registry.title(model.camera, model.intensity_cut)
        if title.holders[-1:] != [model.model_id]:
            raise StoreError(f"{model.model_id} is not a champion. `iact models promote` would make it one.")
        if len(title.holders) < 2:
            raise StoreError(f"{model.model_id} is the first champion of its cut; there is none to go back to.")
        _refuse_if_pinned(registry, model)
        return [_by_user(registry.model(title.holders[-2]), "rollback", f"rolled back from {model.model_id}")]

    return _decide(layout, decisions)


def _decide(layout: Layout, decisions: Callable[[Registry], list[Decision]]) -> list[Decision]:
    with change_ledger(layout) as change:  # taken first, so that the champion cannot change under the decision
        made = decisions(Snapshot.take(layout).registry)
        for decision in made:
            change.decide(decision)
    publish(layout)
    return made


def _promotion(registry: Registry, model: ModelRecord, reason: str) -> list[Decision]:
    if registry.champion(model.camera, model.intensity_cut) == model:
        return []
    _refuse_if_pinned(registry, model)
    return [_by_user(model, "promote", reason)]


def _refuse_if_pinned(registry: Registry, model: ModelRecord) -> None:
    title = registry.title(model.camera, model.intensity_cut)
    if title.is_pinned:
        raise StoreError(f"{title.holders[-1]} is pinned. Use `iact models unpin {title.holders[-1]}` first.")


def _by_user(model: ModelRecord, action: Any, reason: str) -> Decision:
    return Decision(model.camera, model.intensity_cut, action, model.model_id, reason, by_user=True)
