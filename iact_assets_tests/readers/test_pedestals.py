import numpy as np
import pytest

from iact_assets.readers import pedestals
from iact_assets.readers.pedestals import with_pedestals
from iact_assets.science.events import EventBatch
from iact_assets.science.file_facts import FileInfo
from iact_assets.science.known_cameras import taiga_camera


def run(rng, noise_pe, n_batches, pedestal_step=2, **columns):
    """Batches of 100 events. Pixel 7 is dead, pixel 8 gives NaN, and the showers are bright everywhere."""
    for _ in range(n_batches):
        event_type = np.where(np.arange(1, 101) % pedestal_step, 32, 2)
        charge_pe = rng.normal(1, noise_pe, (100, 560)) + 100 * (event_type == 32)[:, None]
        charge_pe[:, 7:9] = 0, np.nan
        given = {name: np.resize(values, 100) for name, values in columns.items()}
        yield EventBatch(taiga_camera(), {"event_type": event_type, **given}, charge_pe.astype(np.float32))


def test_noise_and_dead_pixels_are_known_from_the_first_batch(rng):
    batches = list(with_pedestals(run(rng, 2, 8), FileInfo("")))
    measured = batches[0].pedestals
    assert len(batches) == 8
    assert np.flatnonzero(measured.dead).tolist() == [7, 8]
    assert (np.median(measured.mean_pe), np.median(measured.std_pe)) == pytest.approx((1, 2), abs=0.05)
    assert measured.quantile95_pe == pytest.approx(1 + 1.645 * 2, abs=0.1)


def test_each_run_and_telescope_has_its_own(rng):
    noise_pe = np.resize([1, 1, 3, 3], (100, 1))
    batches = [*run(rng, noise_pe, 2, obs_id=1, tel_id=[1, 1, 2, 2]), *run(rng, 5, 2, obs_id=2, tel_id=1)]
    found = {
        (batch.columns["obs_id"][0], batch.columns["tel_id"][0], round(float(np.median(batch.pedestals.std_pe))))
        for batch in with_pedestals(batches, FileInfo(""))
    }
    assert found == {(1, 1, 1), (1, 2, 3), (2, 1, 5)}


def test_the_measurement_follows_the_sky(rng):
    batches = list(with_pedestals([*run(rng, 1, 6), *run(rng, 4, 7)], FileInfo("")))
    assert [round(float(np.median(batches[place].pedestals.std_pe))) for place in (0, -1)] == [1, 4]


def test_a_run_without_pedestal_events_is_flagged_and_not_held_in_memory(rng, monkeypatch):
    monkeypatch.setattr(pedestals, "_READ_AHEAD_BYTES", 10**6)
    source, info = run(rng, 2, 20, pedestal_step=1000), FileInfo("")
    assert next(with_pedestals(source, info)).pedestals is None
    assert len(list(source)) > 15
    assert "Too few pedestal events" in info.notes[0]
