"""For files that record no units: signs that a column follows another convention than ours."""

import numpy as np

from iact_assets.science.arrays import FloatArray
from iact_assets.science.camera import Camera
from iact_assets.science.events import EventBatch

_FEWEST_PE_PER_TEV_M2 = 0.01
_IMAGES_SAMPLED = 500
_FOREIGN_PRIMARIES = (14, 22)  # CORSIKA's proton and the PDG's photon
_DATES_MJD = (44_239, 88_069)  # 1980 to 2100


def check_conventions(batch: EventBatch) -> None:
    """Raises ValueError with the column and what it should hold."""
    columns = batch.event_columns()
    for name in ("pointing_alt", "true_alt"):
        if len(alt := columns[name][columns[name] > 0]) and alt.max() <= 1.6:
            raise ValueError(f"`{name}` is at most {alt.max():.3g}; give angles in deg, not rad")
    if len(foreign := np.intersect1d(columns["true_shower_primary_id"], _FOREIGN_PRIMARIES)):
        raise ValueError(f"`true_shower_primary_id` holds {foreign[0]}; give 0 for a gamma and 101 for a proton")
    times = np.sort(columns["trigger_time"][columns["trigger_time"] > 0])
    # Seconds since midnight reach the same values, but in longer steps.
    if len(times) > 1 and _DATES_MJD[0] < times.min() < _DATES_MJD[1] and np.quantile(np.diff(times), 0.9) < 1e-4:
        raise ValueError("`trigger_time` holds modified Julian dates; give Unix time in s")
    energy_tev = columns["true_energy"]
    if len(np.unique(energy_tev[energy_tev < 0])) > 1:
        raise ValueError("its true energies go below zero; give them in TeV, not as logarithms")
    if batch.charge_pe is not None:
        _check_energy_unit(energy_tev[:_IMAGES_SAMPLED], batch.charge_pe[:_IMAGES_SAMPLED], batch.camera)


def _check_energy_unit(energy_tev: FloatArray, charge_pe: FloatArray, camera: Camera) -> None:
    """An image's ten brightest pixels hold about 0.1 to 10 p.e. for each TeV and m^2 of mirror."""
    if (energy_tev > 0).sum() < 10:
        return
    light_pe = np.sort(np.nan_to_num(charge_pe, posinf=0, neginf=0), axis=1)[:, -10:].sum(axis=1, dtype=np.float64)
    is_judged = (light_pe > 30) & (energy_tev > 0)
    if is_judged.sum() < 10:
        return
    mirror_m2 = np.pi * (camera.equivalent_focal_length_m / 1.2 / 2) ** 2
    typical_tev, pe_per_tev = np.median(energy_tev[is_judged]), np.median(light_pe[is_judged] / energy_tev[is_judged])
    if typical_tev > 10 and pe_per_tev < _FEWEST_PE_PER_TEV_M2 * mirror_m2:
        raise ValueError(
            f"its images are far too faint for a typical true energy of {typical_tev:.3g} TeV; "
            "give energies in TeV, not GeV, and charges in p.e."
        )
