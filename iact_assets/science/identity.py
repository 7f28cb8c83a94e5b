"""Keys for images and showers, and the split that follows from them.

These hashes are part of the store's format: changing one would move showers between splits.
"""

import numpy as np
import xxhash
from numpy.typing import NDArray

from iact_assets.science.arrays import Columns, FloatArray, IntArray
from iact_assets.science.columns import UNKNOWN

_SPLIT_EDGES_PERCENT = (70, 85)
# Edges that fall on no round time. Stamps a microsecond apart straddle one in 1 of 1e9 events.
_EPOCH_S, _EPOCH_START_S = 997.0, 0.41421356


def identify(events: Columns, charge_pe: FloatArray | None) -> Columns:
    """IDENTITY_COLUMNS for rows with all EVENT_COLUMNS. Nothing here depends on the file or the row's place in it.

    Run and event numbers get reused, so the key adds the true energy, else the trigger time, else the image.
    The image always counts where there is no event number, or neither a run nor a telescope number:
    TAIGA's text files have none, and repeat the same showers for each telescope.
    """
    energy, time = events["true_energy"], events["trigger_time"]
    has_energy, has_time = np.isfinite(energy), np.isfinite(time)
    has_event, has_shower = events["event_id"] != UNKNOWN, events["shower_id"] != UNKNOWN
    energy_bits = _energy_bits(energy)
    milliseconds = np.rint(np.where(has_time & ~has_energy, time, 0) * 1e3).astype(np.int64)
    content = np.zeros(len(energy), np.uint64)
    if charge_pe is not None:
        has_origin = (events["obs_id"] != UNKNOWN) | (events["tel_id"] != UNKNOWN)
        rows = np.flatnonzero(~(has_origin & has_event & (has_energy | has_time)))
        content[rows] = np.array([xxhash.xxh3_64_intdigest(charge_pe[row].data) for row in rows], np.uint64)

    origin = (events["obs_id"], events["true_shower_primary_id"], energy_bits)
    image_uid = _hash(*origin, events["event_id"], events["tel_id"], milliseconds, content)
    # With no shower number, reuses of a simulated shower still share its run and energy.
    shower_number = np.where(has_shower, events["shower_id"], np.where(has_energy, UNKNOWN, events["event_id"]))
    shower_uid = _hash(*origin, shower_number, np.where(has_shower | has_event | has_energy, 0, content))
    event_uid = event_uids({**events, "image_uid": image_uid})
    return {"image_uid": image_uid, "event_uid": event_uid, "shower_uid": shower_uid, "split": split_of(shower_uid)}


def event_uids(images: Columns) -> IntArray:
    """From `image_uid` and EVENT_COLUMNS, so it can also be given to rows that were stored without it.

    An array event is one run and event number. Since those get reused, the key adds the true energy, else the
    997 s span that the trigger falls in: each telescope's own stamp differs a little. An image stands alone if
    it has no telescope or event number, or nothing that tells its run.
    """
    energy, time = images["true_energy"], images["trigger_time"]
    has_energy, has_time = np.isfinite(energy), np.isfinite(time)
    epoch = np.floor((np.where(has_time & ~has_energy, time, 0) - _EPOCH_START_S) / _EPOCH_S).astype(np.int64)
    can_join = (images["tel_id"] != UNKNOWN) & (images["event_id"] != UNKNOWN)
    can_join &= (images["obs_id"] != UNKNOWN) | has_energy | has_time
    origin = (images["obs_id"], images["true_shower_primary_id"], _energy_bits(energy))
    return _hash(*origin, images["event_id"], epoch, np.where(can_join, 0, images["image_uid"]))


def split_of(shower_uid: IntArray) -> IntArray:
    """TRAIN, VALIDATION or TEST, for 70%, 15% and 15% of showers."""
    return np.searchsorted(_SPLIT_EDGES_PERCENT, shower_uid % 100, side="right").astype(np.int8)


def _energy_bits(energy_tev: FloatArray) -> IntArray:
    """Single precision, as sim_telarray stores it, so that a file and its DL1 agree."""
    return np.where(np.isfinite(energy_tev), energy_tev, 0).astype(np.float32).view(np.int32)


def _hash(*fields: IntArray) -> IntArray:
    """SplitMix64's finaliser, chained over the fields. Not negative, so it never reads as UNKNOWN."""
    state: NDArray[np.uint64] = np.zeros(len(fields[0]), np.uint64)
    for field in fields:
        state = state + field.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        state ^= state >> np.uint64(31)
    return (state >> np.uint64(1)).astype(np.int64)
