"""The significance in simulated TAIGA runs with no source, which should be a unit normal.

Li & Ma's formula needs some ten events in a region. The usual cuts leave that many only in runs of tens of thousands
of showers, so the cuts are opened wide by default. All runs together are then also counted with the usual cuts.
"""

import argparse

import numpy as np

from benchmarks.simulated_samples import INTENSITY_CUT_PE, report_progress, simulated_images
from iact_assets.analysis.irfs import measure_irfs
from iact_assets.analysis.regions import count_regions, signed_significance
from iact_assets.analysis.runs import gamma_like_events
from iact_assets.analysis.settings import AnalysisSettings
from iact_assets.learning.settings import TrainingSettings
from iact_assets.learning.training import train_model
from iact_assets.science.cleaning_settings import default_cleaning
from iact_assets.science.columns import TRAIN, VALIDATION
from iact_assets.science.known_cameras import taiga_camera
from iact_assets.science.processing import image_set_from
from iact_assets.simulation.run import simulate
from iact_assets.simulation.settings import SimulationSettings

WOBBLE_OFFSET_DEG = 1.2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fields", type=int, default=200)
    parser.add_argument("--events", type=int, default=600, help="triggered showers in each field")
    parser.add_argument("--efficiency", type=float, default=1.0, help="of the gammaness cut and of the theta cut")
    options = parser.parse_args()

    camera = taiga_camera()
    images, productions = simulated_images(
        camera, *({"particle": kind, "n_events": 8000} for kind in ("gamma", "proton"))
    )
    train, validation = (np.flatnonzero(images.columns["split"] == split) for split in (TRAIN, VALIDATION))
    model = train_model(images, train, validation, TrainingSettings(progress_bar=False))
    scored = images.columns | model.predict(images)
    wide = AnalysisSettings(gamma_efficiency=options.efficiency, theta_efficiency=options.efficiency)
    selections = [
        measure_irfs(scored, productions, kind, WOBBLE_OFFSET_DEG).cuts for kind in (wide, AnalysisSettings())
    ]

    counts = []
    for field in range(options.fields):
        settings = SimulationSettings("observed", options.events, field, flux_crab=0, wobble_angle_deg=90 * (field % 4))
        run = simulate(camera, settings)
        images = image_set_from(run.batches(), default_cleaning(camera.name))
        images = images.take(np.flatnonzero(images.columns["hillas_intensity"] >= INTENSITY_CUT_PE))
        scored = images.columns | model.predict(images)
        site, target = run.info.site, run.info.target
        counts.append(
            [count_regions(gamma_like_events(scored, cuts, site), target, cuts).in_regions for cuts in selections]
        )
    report_progress(f"counted {options.fields} fields")

    alpha, (per_field, usual) = 1 / wide.n_off_regions, np.transpose(counts, (1, 2, 0))
    sigma, n = signed_significance(*per_field, alpha), options.fields
    width = sigma.std(ddof=1)
    print(f"{n} fields with {per_field[0].mean():.1f} ON events each")
    print(
        f"mean  {sigma.mean():+.3f} ± {width / np.sqrt(n):.3f}\nwidth  {width:.3f} ± {width / np.sqrt(2 * n - 2):.3f}"
    )
    n_on, n_off = usual.sum(axis=1)
    print(f"together, usual cuts: {n_on} ON, {n_off} OFF, {signed_significance(n_on, n_off, alpha):+.2f} sigma")


if __name__ == "__main__":
    main()
