"""Each run's flux and index, through `iact export dl3` and Gammapy, for a steady source under all kinds of sky."""

import argparse
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from scipy.stats import chi2

from benchmarks.campaign import INDEX, Sky, campaign_for, random_skies
from benchmarks.gammapy_fit import FittedSpectrum, fit_dataset, spectrum_datasets
from benchmarks.harness import PROGRAMS
from iact_assets.api import open_home
from iact_assets.science.file_facts import Target
from iact_assets.simulation.observation import CRAB_FLUX


def iact(home: Path, *arguments: object) -> None:
    subprocess.run([PROGRAMS / "iact", "--home", home, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def fit_runs(dl3: Path, source: Target) -> dict[int, tuple[FittedSpectrum, float]]:
    """Each with its pivot in TeV: the energy at which the errors of flux and index do not correlate."""
    fits = {}
    for dataset in spectrum_datasets(dl3, source):
        pivot_tev = float(dataset.energy_range_total[0].to_value("TeV")) * 3
        fit_dataset(dataset, pivot_tev)
        pivot_tev = float(dataset.models[0].spectral_model.pivot_energy.to_value("TeV"))
        fits[int(dataset.name)] = fit_dataset(dataset, pivot_tev), pivot_tev
    return fits


def print_runs(home: Path, source: Target, skies: Mapping[int, Sky], flux_at_1_tev: float, index: float) -> None:
    """The flux is per TeV, cm2 and s."""
    iact(home, "export", "dl3", "--out", home / "dl3")
    fits, ratios = fit_runs(home / "dl3", source), []
    rows = open_home(home).sql("SELECT obs_id, transparency, reason FROM observations ORDER BY obs_id").rows()
    print("| Zenith, deg | Sky noise | Light | Light found | Flux / truth | Index - truth |\n|---|---|---|---|---|---|")
    for obs_id, transparency, reason in rows:
        found = reason or "no DL3"
        if obs_id in fits:
            fit, pivot_tev = fits[obs_id]
            ratios.append(np.array([fit.flux, fit.flux_error]) / (flux_at_1_tev * pivot_tev**index))
            found = "{:.3f} ± {:.3f} | {:+.3f} ± {:.3f}".format(*ratios[-1], index - fit.index, fit.index_error)
        print("| {:.0f} | {:.1f}x | {:.2f} | {} | {} |".format(*skies[obs_id], transparency, found))
    values, errors = np.transpose(ratios)
    mean = np.average(values, weights=errors**-2)
    scatter, freedom = np.sum(((values - mean) / errors) ** 2), len(values) - 1
    print(f"\nMean {mean:.3f}; a constant has chi2 {scatter:.1f} for {freedom}, p = {chi2.sf(scatter, freedom):.2g}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--camera", choices=("TAIGA", "LST"), default="TAIGA")
    parser.add_argument("--runs", type=int, default=10, help="each on a night of its own")
    parser.add_argument("--seed", type=int, default=2, help="of the mixtures of zenith, noise and light")
    parser.add_argument("--size", type=float, default=1.0, help="of all samples, over the usual one")
    parser.add_argument("--epochs", type=int, help="of the network; by default its own choice")
    parser.add_argument("--refine", action="store_true", help="then refine after each night, and print the table again")
    parser.add_argument("--folder", type=Path, help="keep the simulations and the analyses there, and reuse them")
    options = parser.parse_args()
    campaign = campaign_for(options.camera).scaled(options.size)
    skies = dict(enumerate(random_skies(options.runs, options.seed), start=100 * options.seed))
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.folder or Path(scratch)) / options.camera
        campaign.write_monte_carlo(folder)
        runs = [campaign.write_run(folder / "runs", obs_id, sky) for obs_id, sky in skies.items()]
        (home := folder / f"home_{options.seed}").mkdir(exist_ok=True)
        epochs = f"max_epochs = {options.epochs}\n" if options.epochs else ""
        (home / "iact.toml").write_text(f"intensity_cuts = [50]\n[training]\nprogress_bar = false\n{epochs}")
        for role in ("train", "test"):
            iact(home, "run", folder / role, "--role", role, "--until", "features")
        truth = campaign.flux_crab * CRAB_FLUX * 1e-4, INDEX
        iact(home, "run", *runs, "--until", "features")
        print_runs(home, campaign.source, skies, *truth)
        if options.refine:
            iact(home, "withdraw", *runs)
            for run in runs:
                iact(home, "run", run, "--until", "features")
                iact(home, "refine")
            print(f"After {len(runs)} nights of refinement:\n")
            print_runs(home, campaign.source, skies, *truth)


if __name__ == "__main__":
    main()
