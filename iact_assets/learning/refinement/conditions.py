"""How a run's camera behaved, as measured from its own images."""

from dataclasses import dataclass

import numpy as np

from iact_assets.science.dark_pixels import dark_level
from iact_assets.science.events import SHOWER_EVENT_TYPES, EventBatch

_IMAGES_MEASURED = 128
_MIN_IMAGES_FOR_DEAD_PIXELS = 32


@dataclass(frozen=True)
class Conditions:
    dark_mean_pe: float
    """Of a pixel without shower light."""
    dark_std_pe: float
    dead_share: float = 0.0
    pedestal_quantile95_pe: float | None = None
    """None if the run has no pedestals; its dead pixels then stay empty, since cleaning does not know of them."""
    throughput: float = 1.0
    """Relative to the simulations, as is the blur."""
    blur_deg: float = 0.0
    time_loss: float = 0.0
    """Multiplies the expected share of faint pulses whose peak time is lost to the extra noise."""
    dark_skewness: float = 0.0

    def __str__(self) -> str:
        return (
            f"noise {self.dark_std_pe:.2f} p.e., {self.dead_share:.1%} dead pixels, "
            f"throughput {self.throughput:.2f}, extra blur {self.blur_deg:.3f} deg"
        )


def measure_conditions(batch: EventBatch) -> Conditions | None:
    """Noise and dead pixels. None if there are no shower images, or their noise pixels have been removed."""
    if batch.charge_pe is None or batch.already_cleaned:
        return None
    is_shower = np.isin(batch.event_columns()["event_type"], SHOWER_EVENT_TYPES)
    charge_pe = batch.charge_pe[np.flatnonzero(is_shower)[:_IMAGES_MEASURED]]
    dead = ~(np.isfinite(charge_pe) & (charge_pe != 0)).any(axis=0) & (len(charge_pe) >= _MIN_IMAGES_FOR_DEAD_PIXELS)
    if batch.pedestals is not None:
        dead = batch.pedestals.dead
    if (level := dark_level(charge_pe, batch.camera.neighbors, dead)) is None:
        return None
    quantile95_pe = batch.pedestals.quantile95_pe if batch.pedestals else None
    return Conditions(level.mean_pe, level.std_pe, float(dead.mean()), quantile95_pe, dark_skewness=level.skewness)
