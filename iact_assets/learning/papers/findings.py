"""The figures that an experiment gathers, as rows of the `reproductions` view."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from iact_assets.science.arrays import BoolArray, FloatArray, IntArray
from iact_assets.science.metrics import bootstrap_error

Measures = Mapping[str, Callable[[Any, Any], float]]
"""By name; each takes the truth and a model's answers."""
_DRAWS = 200


class HeldOut(NamedTuple):
    split: str
    truth: np.ndarray
    shower_uid: IntArray

    def part(self, rows: BoolArray) -> "HeldOut":
        return HeldOut(self.split, self.truth[rows], self.shower_uid[rows])


class Place(NamedTuple):
    binned_by: str | None = None
    bin_low: float | None = None
    bin_high: float | None = None


WHOLE = Place()


@dataclass
class Findings:
    rows: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Sentences on how the experiment went, and on what it had to leave out."""
    points: dict[str, FloatArray] = field(default_factory=dict)
    """For scatter plots, by name; each has shape (n, n_values)."""

    def state(
        self, experiment: str, model: str, values: Mapping[str, float], place: Place = WHOLE, **more: Any
    ) -> None:
        for metric, value in values.items():
            row = {"experiment": experiment, "model": model, "metric": metric, "value": float(value)}
            self.rows.append(row | dict.fromkeys(("split", "uncertainty", "n_events")) | place._asdict() | more)

    def measure(
        self,
        experiment: str,
        model: str,
        measures: Measures,
        held_out: HeldOut,
        answers: np.ndarray,
        minus: np.ndarray | None = None,
        place: Place = WHOLE,
    ) -> None:
        """With `minus`, the difference from those other answers; both are redrawn together, shower by shower."""

        def on(name: str, rows: IntArray | slice) -> float:
            measure = partial(measures[name], held_out.truth[rows])
            return measure(answers[rows]) - (0 if minus is None else measure(minus[rows]))

        for name in measures:
            if len(answers) and np.isfinite(value := on(name, slice(None))):
                error = bootstrap_error(partial(on, name), held_out.shower_uid, _DRAWS)
                sample = {"split": held_out.split, "uncertainty": error, "n_events": len(answers)}
                self.state(experiment, model, {name: value}, place, **sample)

    def state_training(self, experiment: str, model: str, history: list[dict], n_images: int) -> None:
        best = min(history, key=lambda epoch: epoch["validation_loss"])["epoch"]
        self.state(experiment, model, {"n_train": n_images, "epochs": len(history), "best_epoch": best})
        for epoch in history:
            losses = {name: epoch[name] for name in ("train_loss", "validation_loss")}
            self.state(experiment, model, losses, Place("epoch", epoch["epoch"]))
