"""ON over OFF in simulated TAIGA runs with no source, at four wobble positions, for three kinds of training gammas.

The usual cuts leave too few events to see a percent, so the regions are made as large as they can be.
"""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks.simulated_samples import INTENSITY_CUT_PE, report_progress, simulated_images
from iact_assets.analysis.irfs import measure_irfs
from iact_assets.analysis.regions import count_regions
from iact_assets.analysis.runs import Triggers, describe_run, gamma_like_events
from iact_assets.analysis.selection import Cuts
from iact_assets.analysis.settings import AnalysisSettings
from iact_assets.learning.model import Model
from iact_assets.learning.settings import TrainingSettings
from iact_assets.learning.training import train_model
from iact_assets.science.cleaning_settings import default_cleaning
from iact_assets.science.columns import TRAIN, VALIDATION
from iact_assets.science.known_cameras import taiga_camera
from iact_assets.science.processing import image_set_from
from iact_assets.simulation.run import simulate
from iact_assets.simulation.settings import SimulationSettings

WOBBLE_OFFSET_DEG, RADIUS_DEG = 1.2, 0.8
N_TRAINING_EVENTS = 6000
POINT_LIKE_SHARES = {"diffuse": 0.0, "point-like": 1.0, "mixed": 0.42}
WOBBLE_ANGLES_DEG = (0, 90, 180, 270)


def trained(point_like_share: float) -> tuple[Model, Cuts]:
    n_point_like = round(point_like_share * N_TRAINING_EVENTS)
    gammas = [
        {"particle": "gamma", "n_events": n_events, "point_like": is_point_like}
        for is_point_like, n_events in ((True, n_point_like), (False, N_TRAINING_EVENTS - n_point_like))
        if n_events
    ]
    protons = {"particle": "proton", "n_events": N_TRAINING_EVENTS}
    images, productions = simulated_images(taiga_camera(), *gammas, protons)
    train, validation = (np.flatnonzero(images.columns["split"] == split) for split in (TRAIN, VALIDATION))
    model = train_model(images, train, validation, TrainingSettings(max_epochs=10, progress_bar=False))
    settings = AnalysisSettings(gamma_efficiency=0.95)
    cuts = measure_irfs(images.columns | model.predict(images), productions, settings, WOBBLE_OFFSET_DEG).cuts
    return model, replace(cuts, max_theta_deg=np.full_like(cuts.max_theta_deg, RADIUS_DEG))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fields", type=int, default=5, help="at each wobble position")
    parser.add_argument("--events", type=int, default=10_000, help="triggered showers in each field")
    options = parser.parse_args()
    camera, models = taiga_camera(), [trained(share) for share in POINT_LIKE_SHARES.values()]
    counts = np.zeros((len(models), len(WOBBLE_ANGLES_DEG), 2))
    for field, place in np.ndindex(options.fields, len(WOBBLE_ANGLES_DEG)):
        angle_deg = WOBBLE_ANGLES_DEG[place]
        settings = SimulationSettings(
            "observed", options.events, field, flux_crab=0, wobble_angle_deg=angle_deg, reuse=4
        )
        simulation = simulate(camera, settings)
        images = image_set_from(simulation.batches(), default_cleaning(camera.name))
        images = images.take(np.flatnonzero(images.columns["hillas_intensity"] >= INTENSITY_CUT_PE))
        run = describe_run(Triggers(field, 1, (), simulation.info.site, simulation.info.target, images.columns))
        for number, (model, cuts) in enumerate(models):
            events = gamma_like_events(images.columns | model.predict(images), cuts, run)
            counts[number, place] += count_regions(events, run.target, cuts).in_regions
        report_progress(f"counted field {field} at {angle_deg} deg")

    print("| Training gammas | " + " | ".join(f"{angle} deg" for angle in WOBBLE_ANGLES_DEG) + " | Pooled |")
    for name, own in zip(POINT_LIKE_SHARES, counts, strict=True):
        n_on, n_off = np.vstack([own, own.sum(axis=0)]).T
        ratios = n_on / n_off * AnalysisSettings().n_off_regions
        cells = map("{:.3f} ± {:.3f}".format, ratios, ratios * np.sqrt(1 / n_on + 1 / n_off))
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
