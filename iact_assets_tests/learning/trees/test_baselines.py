import numpy as np

from iact_assets.learning.trees.baselines import baseline_scores
from iact_assets.science import metrics
from iact_assets.science.arrays import take_rows
from iact_assets.science.columns import GAMMA


def test_both_baselines_learn_every_task(lst_images, rows_by_split):
    train, validation, test = rows_by_split(lst_images)
    truth = take_rows(lst_images.columns, test)
    gammas, found = (
        truth["true_shower_primary_id"] == GAMMA,
        baseline_scores(lst_images.columns, train, validation, test),
    )
    energy, size = truth["true_energy"][gammas], truth["hillas_intensity"][gammas]
    by_size = metrics.energy_error(size * np.median(energy / size), energy)
    from_centroid_deg = np.hypot(*(truth[f"hillas_fov_{axis}"] - truth[f"true_fov_{axis}"] for axis in ("lon", "lat")))
    assert list(found) == ["random_forest", "boosted_trees"]
    for scores in found.values():
        miss_deg = np.hypot(
            scores["reco_fov_lon"] - truth["true_fov_lon"], scores["reco_fov_lat"] - truth["true_fov_lat"]
        )
        assert metrics.roc_auc(gammas, scores["gammaness"]) > 0.78
        assert metrics.energy_error(scores["reco_energy"][gammas], energy) < by_size
        assert np.median(miss_deg[gammas]) < 0.6 * np.median(from_centroid_deg[gammas])


def test_missing_and_broken_columns_and_uneven_classes(lst_images, rows_by_split):
    columns = {name: values.copy() for name, values in lst_images.columns.items() if "concentration" not in name}
    columns["timing_slope"][:] = columns["true_energy"][:] = columns["true_fov_lon"][:] = np.nan
    columns["hillas_width"][::3], columns["hillas_kurtosis"][::5], columns["hillas_psi"][::7] = 0, np.inf, np.nan
    train, validation, test = rows_by_split(lst_images)
    train = train[(columns["true_shower_primary_id"][train] != GAMMA) | (train % 4 == 0)]
    found = baseline_scores(columns, train, validation, test, seed=3)
    np.testing.assert_equal(found, baseline_scores(columns, train, validation, test, seed=3))
    for scores in found.values():
        assert list(scores) == ["gammaness"]
        # A fifth of the training images are gammas, and half of these.
        assert 0.35 < scores["gammaness"].mean() < 0.6


def test_a_single_source_is_not_learnt_by_heart(rng):
    n_rows = 600
    columns = {name: rng.normal(size=n_rows) for name in ("hillas_fov_lon", "hillas_fov_lat", "hillas_skewness")}
    columns |= {name: rng.uniform(1, 2, n_rows) for name in ("hillas_intensity", "hillas_length", "hillas_width")}
    columns["hillas_psi"] = np.degrees(np.arctan(columns["hillas_fov_lat"] / columns["hillas_fov_lon"]))
    columns |= {
        name: np.zeros(n_rows) for name in ("true_fov_lon", "true_fov_lat", "true_energy", "true_shower_primary_id")
    }
    for scores in baseline_scores(columns, *np.split(np.arange(n_rows), [400, 500])).values():
        assert np.median(np.hypot(scores["reco_fov_lon"], scores["reco_fov_lat"])) > 0.4
