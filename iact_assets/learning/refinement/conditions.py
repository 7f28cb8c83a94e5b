"""How a run's camera behaved, as measured from its own images."""

from dataclasses import dataclass

import numpy as np

from iact_assets.science.events import SHOWER_EVENT_TYPES, EventBatch

_IMAGES_MEASURED = 128
_MIN_IMAGES_FOR_DEAD_PIXELS = 32
_CLIP_SIGMAS = 5.0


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

    def __str__(self) -> str:
        return (
            f"noise {self.dark_std_pe:.2f} p.e., {self.dead_share:.1%} dead pixels, "
            f"throughput {self.throughput:.2f}, extra blur {self.blur_deg:.3f} deg"
        )


def measure_conditions(batch: EventBatch) -> Conditions | None:
    """Noise and dead pixels. None if there are no shower images, or their noise pixels have been removed.

    Noise is read from the showers' own dark pixels, since simulations have no pedestal events to compare with.
    """
    if batch.charge_pe is None or batch.already_cleaned:
        return None
    is_shower = np.isin(batch.event_columns()["event_type"], SHOWER_EVENT_TYPES)
    charge_pe = batch.charge_pe[np.flatnonzero(is_shower)[:_IMAGES_MEASURED]]
    is_read = np.isfinite(charge_pe) & (charge_pe != 0)
    if not len(charge_pe) or is_read.mean() < 0.5:
        return None
    dead = ~is_read.any(axis=0) & (len(charge_pe) >= _MIN_IMAGES_FOR_DEAD_PIXELS)
    if batch.pedestals is not None:
        dead = batch.pedestals.dead

    # Choosing pixels by their neighbours' charge keeps the shower out and leaves their own noise unbiased.
    neighbors = batch.camera.neighbors
    around_pe = np.where(is_read, charge_pe, 0)[:, neighbors].mean(axis=2, where=neighbors >= 0)
    dark_pe = charge_pe[(around_pe <= np.nanmedian(around_pe)) & np.isfinite(charge_pe) & ~dead]
    low, middle, high = np.quantile(dark_pe, [0.16, 0.5, 0.84])
    dark_pe = dark_pe[np.abs(dark_pe - middle) <= _CLIP_SIGMAS * (high - low) / 2]
    if not dark_pe.std() > 0:
        return None
    quantile95_pe = batch.pedestals.quantile95_pe if batch.pedestals else None
    return Conditions(float(dark_pe.mean()), float(dark_pe.std()), float(dead.mean()), quantile95_pe)
