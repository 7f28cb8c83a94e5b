"""A telescope described by formulas, so that every response has a known right answer."""

import numpy as np
import pytest
from astropy import units as u
from astropy.coordinates import AltAz, EarthLocation, SkyCoord
from astropy.time import Time

from iact_assets.analysis.irfs import measure_irfs
from iact_assets.analysis.runs import Triggers, describe_run
from iact_assets.analysis.settings import AnalysisSettings
from iact_assets.analysis.sky import offline_astropy
from iact_assets.science.arrays import concatenate_rows, take_rows
from iact_assets.science.columns import GAMMA, PROTON
from iact_assets.science.directions import to_telescope_frame
from iact_assets.science.file_facts import Production, Site, Target
from iact_assets.science.identity import split_of


class FormulaTelescope:
    site = Site(-17.89, 28.76, 2200.0)
    source = Target("Crab", 83.633, 22.0145)
    start_s = 1_700_010_000.0
    wobble_deg = 0.6
    psf_sigma_deg = 0.08
    dead_time_s = 2e-3

    @staticmethod
    def area_m2(energy_tev, offset_deg):
        return 1e5 / (1 + (0.3 / energy_tev) ** 3) * np.exp(-0.5 * (offset_deg / 2) ** 2)

    @staticmethod
    def draw_energies(rng, n, low, high, index):
        if index == -1:
            return low * (high / low) ** rng.random(n)
        return rng.uniform(*sorted([low ** (index + 1), high ** (index + 1)]), n) ** (1 / (index + 1))

    def reconstruct(self, rng, energy, lon, lat, primary_id):
        n = len(energy)
        return {
            "hillas_intensity": 1000 * energy,
            "gammaness": rng.beta(*((4, 1) if primary_id == GAMMA else (1, 2)), n),
            "reco_energy": energy * rng.lognormal(0.1, 0.25, n),
            "reco_fov_lon": rng.normal(lon, self.psf_sigma_deg, n),
            "reco_fov_lat": rng.normal(lat, self.psf_sigma_deg, n),
        }

    def simulate(self, rng, productions, point_offset_deg=wobble_deg):
        tables = []
        for number, p in enumerate(productions):
            energy = self.draw_energies(rng, p.n_thrown, p.energy_min_tev, p.energy_max_tev, p.spectral_index)
            offset = p.viewcone_max_deg * np.sqrt(rng.random(p.n_thrown)) + point_offset_deg * (not p.viewcone_max_deg)
            seen = rng.random(p.n_thrown) * np.pi * p.max_impact_m**2 < self.area_m2(energy, offset)
            energy, place = energy[seen], offset[seen] * np.exp(2j * np.pi * rng.random(seen.sum()))
            shower_uid = rng.integers(2**62, size=len(energy))
            truth = {"true_energy": energy, "true_fov_lon": place.real, "true_fov_lat": place.imag}
            constant = {"true_shower_primary_id": p.primary_id, "production": number, "pointing_alt": 80.0}
            tables.append(
                {"shower_uid": shower_uid, "split": split_of(shower_uid), **truth}
                | {name: np.full(len(energy), value) for name, value in constant.items()}
                | self.reconstruct(rng, energy, place.real, place.imag, p.primary_id)
            )
        return concatenate_rows(tables)

    def run_of(self, images, obs_id=1, target=source):
        return describe_run(Triggers(obs_id, 1, ("a",), self.site, target, images))

    def observe(self, rng, duration_s, crab_units, index=-2.62, angle_deg=0.0, start_s=start_s, hadron_rate_hz=30):
        """All triggers of one wobble run, scored."""
        thrown = crab_units * 2.83e-7 * 1e5 * duration_s * (50 ** (index + 1) - 0.08 ** (index + 1)) / (index + 1)
        energy = self.draw_energies(rng, rng.poisson(thrown), 0.08, 50, index)
        energy = energy[rng.random(len(energy)) * 1e5 < self.area_m2(energy, self.wobble_deg)]
        n_gammas, n_hadrons = len(energy), rng.poisson(hadron_rate_hz * duration_s)
        time = start_s + rng.uniform(0, duration_s, n_gammas + n_hadrons)

        source = SkyCoord(self.source.ra_deg, self.source.dec_deg, unit="deg")
        axis = source.directional_offset_by(angle_deg * u.deg, self.wobble_deg * u.deg)
        nodes = np.linspace(start_s, start_s + duration_s, 200)
        with offline_astropy():
            location = EarthLocation.from_geodetic(self.site.longitude_deg, self.site.latitude_deg, self.site.height_m)
            horizon = AltAz(obstime=Time(nodes, format="unix"), location=location)
            tracks = [place.transform_to(horizon) for place in (source, axis)]
        alt, az, pointing_alt, pointing_az = (
            np.interp(time, nodes, angle.deg) for track in tracks for angle in (track.alt, track.az)
        )
        lon, lat = to_telescope_frame(alt, az, pointing_alt, pointing_az)
        hadron_energy = self.draw_energies(rng, n_hadrons, 0.2, 50, -2.7)
        scores = concatenate_rows(
            [
                self.reconstruct(rng, energy, lon[:n_gammas], lat[:n_gammas], GAMMA),
                self.reconstruct(rng, hadron_energy, *rng.normal(0, 1.2, (2, n_hadrons)), PROTON),
            ]
        )
        images = scores | {"trigger_time": time, "pointing_alt": pointing_alt, "pointing_az": pointing_az}
        rows, ready_s = [], 0.0
        for row in np.argsort(time).tolist():
            if time[row] >= ready_s:
                rows.append(row)
                ready_s = time[row] + self.dead_time_s
        return take_rows(images, np.array(rows)) | {"event_id": np.arange(len(rows))}


@pytest.fixture(scope="session")
def telescope():
    return FormulaTelescope()


@pytest.fixture(scope="session")
def formula_simulations(telescope):
    """Gammas from two productions that overlap in energy and direction, and protons."""
    productions = [
        Production(1, GAMMA, 1_500_000, 0.08, 5.0, -2.0, 200.0, 0.0, 1.6),
        Production(2, GAMMA, 600_000, 1.0, 50.0, -1.0, 250.0, 0.0, 2.2),
        Production(3, PROTON, 600_000, 0.08, 50.0, -1.5, 200.0, 0.0, 2.5),
    ]
    return telescope.simulate(np.random.default_rng(2027), productions), productions


@pytest.fixture(scope="session")
def formula_irfs(telescope, formula_simulations):
    return measure_irfs(*formula_simulations, AnalysisSettings(), telescope.wobble_deg)
