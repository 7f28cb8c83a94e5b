from dataclasses import replace

import numpy as np
import pytest
import torch

from iact_assets.learning.calibration import Calibration
from iact_assets.learning.loop.targets import IS_GAMMA, WEIGHT, teaching_rows
from iact_assets.learning.pretraining import after_pretraining, pretrain
from iact_assets.learning.settings import TrainingSettings
from iact_assets.learning.training import train_model
from iact_assets.science import metrics
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.columns import GAMMA, PROTON, VALIDATION
from iact_assets.science.images import ALL_PIXELS, ImageSet, empty_images
from iact_assets.science.processing import HALO_RINGS, image_set_from


def same_weights(first, second):
    return all(torch.equal(tensor, second.weights()[name]) for name, tensor in first.weights().items())


def with_swapped_validation_classes(images):
    primary = images.columns["true_shower_primary_id"]
    swapped = np.where(images.columns["split"] == VALIDATION, GAMMA + PROTON - primary, primary)
    return replace(images, columns=images.columns | {"true_shower_primary_id": swapped})


def test_a_seed_fixes_the_model_and_leaves_the_callers_generator_alone(taiga_images, train_briefly):
    state = torch.get_rng_state()
    first, again, other = (train_briefly(taiga_images, seed=seed) for seed in (1, 1, 2))
    assert same_weights(first, again)
    assert not same_weights(first, other)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(("network", "stop_after"), [("default", 2), ("taiga", 1), ("taiga", 4), ("cta", 1)])
def test_interrupted_training_ends_as_an_undisturbed_one(network, stop_after, taiga_images, train_briefly, tmp_path):
    options, epochs = {"network": network, "max_epochs": 3, "width_factor": 0.5 if network == "default" else 1 / 16}, []

    def interrupt(row):
        epochs.append(row["epoch"])
        if len(epochs) == stop_after:
            raise KeyboardInterrupt

    undisturbed = train_briefly(taiga_images, **options)
    with pytest.raises(KeyboardInterrupt):
        train_briefly(taiga_images, **options, resume_dir=tmp_path, after_epoch=interrupt)
    resumed = train_briefly(taiga_images, **options, resume_dir=tmp_path, after_epoch=interrupt)
    assert epochs == [row["epoch"] for row in undisturbed.history]
    assert (resumed.history, resumed.calibration) == (undisturbed.history, undisturbed.calibration)
    assert same_weights(resumed, undisturbed)


def test_progress_that_is_damaged_or_of_another_training_is_ignored(taiga_images, train_briefly, tmp_path):
    expected = train_briefly(taiga_images)
    train_briefly(taiga_images, seed=5, resume_dir=tmp_path)
    assert same_weights(train_briefly(taiga_images, resume_dir=tmp_path), expected)
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-100])
    assert same_weights(train_briefly(taiga_images, resume_dir=tmp_path), expected)


def test_stops_early_and_keeps_the_best_epoch(taiga_images, train_briefly):
    misleading = with_swapped_validation_classes(taiga_images)
    options = {"max_epochs": 30, "patience": 2, "tasks": ("gammaness",)}
    model = train_briefly(misleading, **options)
    best = min(model.history, key=lambda row: row["validation_loss"])["epoch"]
    assert len(model.history) == best + 2 < 30
    assert same_weights(model, train_briefly(misleading, **options, after_epoch=lambda row: row["epoch"] == best))
    last = train_briefly(misleading, **options, keep_best_epoch=False, after_epoch=lambda row: row["epoch"] == best + 3)
    assert len(last.history) == best + 3
    assert not same_weights(model, last)


def test_learns_the_tasks_that_have_labels(taiga_images, train_briefly):
    gammas = taiga_images.take(np.flatnonzero(taiga_images.columns["true_shower_primary_id"] == GAMMA))
    model = train_briefly(gammas)
    assert (model.tasks, model.source_deg) == (("energy", "direction"), None)
    assert "gammaness" not in model.predict(gammas)
    assert list(train_briefly(gammas, network="taiga").predict(gammas)) == ["reco_energy"]
    with pytest.raises(ValueError, match=r"nothing to learn: gammaness needs .* hadrons, and has 0"):
        train_briefly(gammas, network="cta")


def test_fine_tuning_starts_from_the_parent_and_leaves_it_unchanged(lst_model, lst_images, train_briefly):
    images, before = lst_images.take(np.arange(0, len(lst_images), 4)), lst_model.weights()
    child = train_briefly(images, parent=lst_model, tasks=("gammaness",), learning_rate_factor=0.05)
    assert (child.tasks, child.size, len(child.history)) == (lst_model.tasks, lst_model.size, 1)
    assert 0 < np.abs(child.raw_answers(images)["gammaness"] - lst_model.raw_answers(images)["gammaness"]).mean() < 0.3
    torch.testing.assert_close(lst_model.weights(), before, rtol=0, atol=0)


def test_rows_without_pixels_are_left_out(taiga_images, train_briefly):
    n_rows = len(taiga_images)
    both = ImageSet.concatenate([taiga_images, replace(taiga_images, images=empty_images(n_rows))])
    model = train_briefly(both)
    assert same_weights(model, train_briefly(taiga_images))
    with pytest.raises(ValueError, match="no pixels"):
        model.predict(both)


def test_classes_get_equal_weight_whatever_their_numbers():
    columns = {
        "true_shower_primary_id": np.array([GAMMA, PROTON, PROTON, PROTON, 1]),
        **dict.fromkeys(("true_energy", "true_fov_lon", "true_fov_lat"), np.full(5, np.nan)),
    }
    rows, targets = teaching_rows(columns, np.arange(5), ("gammaness",))
    assert list(rows) == [0, 1, 2, 3]
    assert np.isfinite(targets).all()
    np.testing.assert_allclose(targets[:, WEIGHT["gammaness"]], [2, 2 / 3, 2 / 3, 2 / 3])


def test_calibration_undoes_overconfidence_for_equal_classes(rng):
    is_gamma = np.arange(40_000) < 8000
    answers = {"gammaness": 3 * 2 * rng.normal(np.where(is_gamma, 1, -1)) - 2}
    targets = np.zeros((len(is_gamma), 7))
    targets[:, IS_GAMMA], targets[:, WEIGHT["gammaness"]] = is_gamma, np.where(is_gamma, 2.5, 0.625)
    assert metrics.calibration_error(is_gamma, Calibration().apply(answers)["gammaness"]) > 0.08
    assert (
        metrics.calibration_error(is_gamma, Calibration().refitted(answers, targets).apply(answers)["gammaness"]) < 0.01
    )


def test_the_progress_bar_goes_to_stderr(taiga_images, train_briefly, capsys):
    train_briefly(taiga_images, progress_bar=True)
    printed = capsys.readouterr()
    assert (printed.out, "100%" in printed.err) == ("", True)


@pytest.mark.parametrize(
    "bad",
    [{"network": "resnet"}, {"max_epochs": 0}, {"seed": -1}, {"width_factor": 1e9}, {"learning_rate_factor": np.nan}],
)
def test_bad_settings_are_refused_by_name(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        TrainingSettings(**bad)


def test_each_network_asks_for_its_pixels():
    rings = [TrainingSettings(network=network).halo_rings for network in ("default", "taiga", "cta")]
    assert rings == [HALO_RINGS, 0, ALL_PIXELS]


def test_pretraining_helps_a_small_sample_and_reads_only_what_that_has(lst_batches, lst_images, rows_by_split):
    cleaned = image_set_from(lst_batches, Cleaning(8, 4, 2), 0)
    few, stand_ins = cleaned.take(np.arange(300)), lst_images.take(np.arange(400, 1100))
    (train, validation, _), unseen = rows_by_split(few), np.arange(300, 400)
    settings = TrainingSettings(max_epochs=3, width_factor=0.5, progress_bar=False)
    parent = pretrain(few, train, stand_ins, ("energy", "direction"), settings)
    helped = train_model(few, train, validation, after_pretraining(settings), parent=parent)
    alone = train_model(few, train, validation, settings)
    true = cleaned.columns["true_energy"][unseen]
    with_help, without = (
        metrics.energy_error(m.predict(cleaned, unseen)["reco_energy"], true) for m in (helped, alone)
    )
    assert with_help < without
    assert helped.halo_rings == 0
