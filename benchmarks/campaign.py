"""A simulated campaign on one steady source: Monte Carlo at a few zenith angles, and runs under all kinds of sky."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from iact_assets.science.camera import Camera
from iact_assets.science.file_facts import Target
from iact_assets.science.known_cameras import lst_camera, taiga_camera
from iact_assets.simulation.dl1_writer import write_simulation
from iact_assets.simulation.settings import SimulationSettings
from iact_assets.simulation.telescopes import telescope_for

INDEX = -2.5


class Sky(NamedTuple):
    zenith_deg: float
    noise_factor: float = 1.0
    light: float = 1.0


@dataclass(frozen=True)
class Campaign:
    """The numbers are of triggered showers, for each zenith angle or run."""

    camera: Camera
    flux_crab: float
    nodes_deg: tuple[float, ...] = (10, 32.5, 55)
    n_training_gammas: int = 10_000
    n_protons: int = 25_000
    n_test_gammas: int = 30_000
    n_events: int = 24_000
    cosmic_rays: tuple[str, ...] = ("proton", "helium")

    @property
    def source(self) -> Target:
        return Target("Steady", 83.0, round(telescope_for(self.camera).site.latitude_deg - 7))

    def scaled(self, factor: float) -> "Campaign":
        sizes = ("n_training_gammas", "n_protons", "n_test_gammas", "n_events")
        changes: dict[str, Any] = {name: round(factor * getattr(self, name)) for name in sizes}
        return replace(self, **changes)

    def write_monte_carlo(self, folder: Path) -> None:
        """Into the subfolders `train` and `test`. Files that are there are kept."""
        cone_deg = 2.5 * telescope_for(self.camera).wobble_deg
        productions = {
            "train/gamma": SimulationSettings(
                "gamma", self.n_training_gammas, viewcone_deg=cone_deg, spectral_index=-2
            ),
            "train/proton": SimulationSettings("proton", self.n_protons, spectral_index=-2.3),
            "test/gamma": SimulationSettings(
                "gamma", self.n_test_gammas, point_like=True, spectral_index=-2.1, reuse=4
            ),
        }
        for zenith_deg in self.nodes_deg:
            for name, settings in productions.items():
                self._write(folder / f"{name}_{zenith_deg:g}.dl1.h5", replace(settings, zenith_deg=zenith_deg))

    def write_run(self, folder: Path, obs_id: int, sky: Sky) -> Path:
        """Each on a night of its own."""
        settings = SimulationSettings(
            "observed",
            self.n_events,
            obs_id=obs_id,
            date=str(np.datetime64("2025-11-01") + obs_id % 100),
            source_name=self.source.name,
            ra_deg=self.source.ra_deg,
            dec_deg=self.source.dec_deg,
            flux_crab=self.flux_crab,
            spectral_index=INDEX,
            wobble_angle_deg=90 * (obs_id % 4),
            cosmic_rays=self.cosmic_rays,
            dead_time_us=7,
            zenith_deg=sky.zenith_deg,
            sky_noise_factor=sky.noise_factor,
            throughput=sky.light,
        )
        self._write(path := folder / f"run_{obs_id}.dl1.h5", settings)
        return path

    def _write(self, path: Path, settings: SimulationSettings) -> None:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_simulation(path, self.camera, settings)


def campaign_for(camera_name: str) -> Campaign:
    """The source is bright, so that a run of a few minutes measures its flux to a few percent."""
    return Campaign(taiga_camera(), 1500) if camera_name == "TAIGA" else Campaign(lst_camera(), 100)


def random_skies(n_runs: int, seed: int) -> list[Sky]:
    """One clear, dark run, then mixtures that each take another part of every range."""
    rng = np.random.default_rng(seed)
    zenith, noise, light = ((rng.permutation(n_runs - 1) + rng.random(n_runs - 1)) / (n_runs - 1) for _ in range(3))
    mixtures = np.column_stack([10 + 45 * zenith, 1 + 3 * noise, 0.6 + 0.4 * light]).round(2).tolist()
    return [Sky(round(rng.uniform(10, 55))), *(Sky(*mixture) for mixture in mixtures)]
