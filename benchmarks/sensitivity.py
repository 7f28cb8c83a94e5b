"""The network's differential sensitivity beside the Hillas baselines', on simulated LST events.

All models learn from the same diffuse gammas and protons. Cuts and rates come from separate samples: gammas from a
point at the wobble offset, half for each, and protons, which only measure the background.
"""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

from benchmarks.simulated_samples import report_progress, simulated_images
from iact_assets.science.arrays import Columns, take_rows
from iact_assets.science.columns import GAMMA, TEST, VALIDATION
from iact_assets.science.file_facts import Production
from iact_assets.science.known_cameras import lst_camera

WOBBLE_OFFSET_DEG = 0.4
MODELS = ("network", "random_forest", "boosted_trees")
_TRUTH = ("shower_uid", "true_shower_primary_id", "true_energy", "true_fov_lon", "true_fov_lat", "pointing_alt")


def make_scores(n_train: int, n_gammas: int, n_protons: int, epochs: int | None, seed: int) -> dict[str, np.ndarray]:
    """Each model's scores as "model.column", the truth as "truth.column", and the productions as JSON."""
    from iact_assets.learning.settings import TrainingSettings
    from iact_assets.learning.training import train_model
    from iact_assets.learning.trees.baselines import baseline_scores

    images, productions = simulated_images(
        lst_camera(),
        {"particle": "gamma", "n_events": n_train, "seed": seed},
        {"particle": "proton", "n_events": n_train, "seed": seed},
        {"particle": "gamma", "n_events": n_gammas, "seed": seed + 1, "point_like": True},
        {"particle": "proton", "n_events": n_protons, "seed": seed + 1},
    )
    teaches, split = images.columns["production"] < 2, images.columns["split"]
    train, validation = (np.flatnonzero(teaches & side) for side in (split != VALIDATION, split == VALIDATION))
    scored = np.flatnonzero(~teaches)
    model = train_model(images, train, validation, TrainingSettings(seed=seed, max_epochs=epochs, progress_bar=False))
    report_progress(f"trained the network on {len(train):,} images")
    tables = {"network": model.predict(images, scored)}
    tables |= baseline_scores(images.columns, train, validation, scored, seed, effort="full")
    report_progress(f"trained the baselines and scored {len(scored):,} images")
    tables["truth"] = {name: images.columns[name][scored] for name in _TRUTH}
    arrays = {f"{table}.{name}": values for table, columns in tables.items() for name, values in columns.items()}
    return arrays | {"productions": np.array(json.dumps([asdict(production) for production in productions[2:]]))}


def performance_of(model: str, arrays: dict[str, np.ndarray]) -> Columns:
    from iact_assets.analysis.irfs import irfs_from_samples
    from iact_assets.analysis.selection import choose_cuts
    from iact_assets.analysis.settings import AnalysisSettings
    from iact_assets.analysis.thrown import Sample

    columns = {key.partition(".")[2]: arrays[key] for key in arrays if key.partition(".")[0] in ("truth", model)}
    is_gamma = columns["true_shower_primary_id"] == GAMMA
    columns["split"] = np.where(is_gamma & (columns["shower_uid"] % 2 == 0), VALIDATION, TEST)
    thrown_gammas, thrown_protons = (Production(**values) for values in json.loads(arrays["productions"].item()))
    gammas = Sample(take_rows(columns, is_gamma), [thrown_gammas], test_share=0.5)
    protons = Sample(take_rows(columns, ~is_gamma), [thrown_protons], test_share=1.0)
    no_helium, cuts = (
        Sample(take_rows(columns, slice(0)), []),
        choose_cuts(gammas, AnalysisSettings(), WOBBLE_OFFSET_DEG),
    )
    return irfs_from_samples(gammas, protons, no_helium, cuts, AnalysisSettings()).performance


def print_table(tables: dict[str, Columns]) -> None:
    """The gain's error treats the two models' samples as independent, which overstates it a little."""
    print(
        "| Energy, TeV | " + " | ".join(f"{model}, % Crab (protons)" for model in tables) + " | Gain over the better |"
    )
    print("|---" * (len(tables) + 2) + "|")
    flux, error, n_protons = (
        np.array([table[name] for table in tables.values()]).T
        for name in ("relative_sensitivity", "relative_sensitivity_uncert", "n_protons")
    )
    for row in np.flatnonzero(np.isfinite(flux).any(axis=1)):
        edges = " to ".join(f"{tables['network'][f'reco_energy_{edge}'][row]:.2g}" for edge in ("low", "high"))
        cells = [
            f"{100 * value:.1f} ± {100 * spread:.1f} ({count})" if np.isfinite(value) else f"unknown ({count})"
            for value, spread, count in zip(flux[row], error[row], n_protons[row], strict=True)
        ]
        rival = 1 + np.argmin(np.nan_to_num(flux[row, 1:], nan=np.inf))
        gain = flux[row, rival] / flux[row, 0]
        spread = gain * np.hypot(*(error[row] / flux[row])[[0, rival]])
        print("| " + " | ".join([edges, *cells, f"{gain:.2f} ± {spread:.2f}" if np.isfinite(gain) else ""]) + " |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=int, default=30_000, help="triggered training events of each particle")
    parser.add_argument("--gammas", type=int, default=50_000, help="triggered point-like gammas")
    parser.add_argument("--protons", type=int, default=250_000, help="triggered protons for the background")
    parser.add_argument("--epochs", type=int, default=12, help="0 leaves it to the network's recipe")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--save", type=Path, help="write the scores to this .npz and stop; needs no pyirf")
    parser.add_argument("--load", type=Path, help="take the scores from this .npz")
    options = parser.parse_args()
    if options.load:
        arrays = dict(np.load(options.load))
    else:
        arrays = make_scores(options.train, options.gammas, options.protons, options.epochs or None, options.seed)
    if options.save:
        np.savez_compressed(options.save, **arrays)
    else:
        print_table({model: performance_of(model, arrays) for model in MODELS})


if __name__ == "__main__":
    main()
