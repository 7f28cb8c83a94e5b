import numpy as np

from iact_assets.science.columns import EVENT_COLUMNS
from iact_assets.science.events import complete_columns
from iact_assets.science.identity import identify


def keys(charge_pe=None, **columns):
    arrays = dict(zip(columns, np.broadcast_arrays(*map(np.atleast_1d, columns.values())), strict=True))
    return identify(complete_columns(arrays, EVENT_COLUMNS), charge_pe)


def test_one_shower_has_one_split_for_all_telescopes_and_reuses(rng):
    shower, reuse, tel_id = np.indices((200, 10, 4)).reshape(3, -1)
    energy = rng.uniform(0.1, 10, 200)[shower]
    found = keys(obs_id=7, event_id=100 * shower + reuse, tel_id=tel_id, shower_id=shower, true_energy=energy)
    assert len(np.unique(found["image_uid"])) == 8000
    assert len(np.unique(found["shower_uid"])) == 200
    assert np.ptp(found["split"].reshape(200, 40), axis=1).max() == 0


def test_productions_that_reuse_numbers_stay_distinct():
    found = keys(obs_id=1, event_id=100, shower_id=1, true_energy=[1.0, 2.0, 1.0], true_shower_primary_id=[0, 0, 101])
    assert len(set(found["image_uid"])) == len(set(found["shower_uid"])) == 3


def test_observed_events_are_told_apart_by_time_or_else_by_image():
    found = keys(obs_id=1, event_id=5, tel_id=[1, 1, 2], trigger_time=[1.6e9, 1.7e9, 1.6e9])
    assert len(set(found["image_uid"])) == 3
    first, second, again = keys(np.array([[1, 2], [2, 1], [1, 2]], np.float32), event_id=[5, 5, 5])["image_uid"]
    assert first == again != second


def test_unnumbered_telescopes_that_see_one_shower_are_told_apart_by_image():
    found = keys(np.array([[1, 2], [2, 1], [1, 2]], np.float32), event_id=[5, 5, 5], shower_id=3, true_energy=40.0)
    first, second, again = found["image_uid"]
    assert first == again != second
    assert len(set(found["shower_uid"])) == 1


def test_keys_depend_on_neither_order_nor_energy_precision(rng):
    energy, numbers = rng.uniform(0.1, 10, 50), np.arange(50)
    forwards = keys(event_id=numbers, true_energy=energy)
    backwards = keys(event_id=numbers[::-1], true_energy=energy[::-1].astype(np.float32))
    np.testing.assert_array_equal(forwards["image_uid"], backwards["image_uid"][::-1])
    assert forwards["image_uid"].min() >= 0


def test_split_shares():
    split = keys(obs_id=1, event_id=np.arange(50_000), trigger_time=1.6e9)["split"]
    np.testing.assert_allclose(np.bincount(split) / len(split), [0.7, 0.15, 0.15], atol=0.007)


def test_keys_never_change_since_stores_hold_them():
    found = keys(
        obs_id=202, event_id=913, tel_id=1, shower_id=9, true_energy=8.501466751098633, true_shower_primary_id=101
    )
    stored = {"image_uid": 5625973582350038220, "event_uid": 7447134810336691315, "shower_uid": 8620405098974875279}
    assert {name: values[0] for name, values in found.items()} == stored | {"split": 1}


def test_an_array_event_joins_its_telescopes_and_parts_its_reuses(rng):
    shower, reuse, tel_id = np.indices((200, 10, 4)).reshape(3, -1)
    energy = rng.uniform(0.1, 10, 200)[shower]
    found = keys(obs_id=7, event_id=100 * shower + reuse, tel_id=tel_id, shower_id=shower, true_energy=energy)
    assert np.ptp(found["event_uid"].reshape(2000, 4), axis=1).max() == 0
    assert len(np.unique(found["event_uid"])) == 2000


def test_an_observed_event_survives_each_telescopes_own_clock_but_not_another_night(rng):
    night, event_id, tel_id = np.indices((2, 5000, 4)).reshape(3, -1)
    time = 1_700_006_400.0 + 86_400 * night + event_id + rng.uniform(-1e-3, 1e-3, len(night))  # about whole seconds
    found = keys(obs_id=7, event_id=event_id, tel_id=tel_id, trigger_time=time)["event_uid"]
    assert np.ptp(found.reshape(-1, 4), axis=1).max() == 0
    assert len(np.unique(found)) == 10_000


def test_images_that_name_no_telescope_are_events_of_their_own(rng):
    found = keys(rng.random((2, 9), np.float32), event_id=[5, 5], shower_id=1, true_energy=30.0)
    assert len(set(found["event_uid"])) == 2
    assert len(set(found["shower_uid"])) == 1
