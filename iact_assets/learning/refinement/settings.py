"""What a user can choose about the nightly refinement."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

RecipeName = Literal["matched", "paper"]


@dataclass(frozen=True)
class RefinementSettings:
    recipe: RecipeName = "matched"
    """The CTA paper's self-training, "paper", assumes as many gammas as hadrons."""
    confidence: float = 0.9
    """An observed image gets a label only if its probability exceeds this; the paper's alpha."""
    teacher_cut: int | None = None
    """The cut whose champion gives the labels; by default the one being refined."""
    epochs: int | None = None
    """By default the recipe's own, as is the rate."""
    learning_rate_factor: float | None = None
    max_observed_images: int = 100_000
    """For one round, shared equally among its runs."""
    max_simulated_images: int = 300_000

    def __post_init__(self) -> None:
        if self.recipe not in get_args(RecipeName):
            raise ValueError(f"recipe is {self.recipe!r}; choose one of {', '.join(get_args(RecipeName))}")
        if not 0.5 <= self.confidence < 1:
            raise ValueError(f"confidence is {self.confidence}; it must be at least 0.5, and under 1")
        if self.epochs is not None and self.epochs < 1:
            raise ValueError(f"epochs is {self.epochs}; it must be at least 1, or left unset")
        if self.learning_rate_factor is not None and not 0 < self.learning_rate_factor < math.inf:
            raise ValueError(f"learning_rate_factor is {self.learning_rate_factor}; it must be positive")
        for name in ("max_observed_images", "max_simulated_images"):
            if getattr(self, name) < 2000:
                raise ValueError(f"{name} is {getattr(self, name)}; it must be at least 2000")
