"""The whole chain's bias: simulated TAIGA files go through `iact export dl3`, and Gammapy fits the source."""

import argparse
import subprocess
import tempfile
from pathlib import Path

from benchmarks.gammapy_fit import fit_power_law
from benchmarks.harness import PROGRAMS
from iact_assets.science.known_cameras import taiga_camera
from iact_assets.simulation.dl1_writer import write_simulation
from iact_assets.simulation.observation import CRAB_FLUX, SOURCE
from iact_assets.simulation.settings import SimulationSettings

FLUX_CRAB, INDEX, REFERENCE_TEV = 1000.0, -2.3, 10.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gammas", type=int, default=100_000, help="triggered; 15%% of them make the IRFs")
    parser.add_argument("--events", type=int, default=2000, help="triggered showers in each of four runs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--home", type=Path, help="keep the analysis in this new folder")
    options = parser.parse_args()
    runs = {
        "gamma": SimulationSettings(
            "gamma", options.gammas, options.seed, spectral_index=-2.2, viewcone_deg=2.4, reuse=3
        ),
        "proton": SimulationSettings("proton", 5000, options.seed),
    }
    for angle in range(0, 360, 90):
        runs[f"wobble{angle}"] = SimulationSettings(
            "observed", options.events, options.seed, flux_crab=FLUX_CRAB, spectral_index=INDEX, wobble_angle_deg=angle
        )
    with tempfile.TemporaryDirectory() as scratch:
        home = options.home or Path(scratch)
        (home / "inbox").mkdir(parents=True)
        (home / "iact.toml").write_text("intensity_cuts = [50]\n[training]\nmax_epochs = 2\nprogress_bar = false\n")
        for name, settings in runs.items():
            write_simulation(home / "inbox" / f"{name}.dl1.h5", taiga_camera(), settings)
        subprocess.run([PROGRAMS / "iact", "export", "dl3", "--home", home, "--out", home / "dl3"], check=True)
        fit = fit_power_law(home / "dl3", SOURCE, REFERENCE_TEV)
    injected = FLUX_CRAB * CRAB_FLUX * 1e-4 * REFERENCE_TEV**INDEX
    print(f"{fit.n_on} ON and {fit.n_off} OFF events; the errors leave out the size of the simulations")
    print(
        f"flux at {REFERENCE_TEV:g} TeV, fitted / injected  {fit.flux / injected:.3f} ± {fit.flux_error / injected:.3f}"
    )
    print(f"index  {fit.index:.3f} ± {fit.index_error:.3f}, injected {INDEX}")


if __name__ == "__main__":
    main()
