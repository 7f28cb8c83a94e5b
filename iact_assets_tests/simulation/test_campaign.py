from datetime import UTC, datetime

import astropy.units as u
import numpy as np
import pytest
from pyirf.spectral import IRFDOC_ELECTRON_SPECTRUM, IRFDOC_PROTON_SPECTRUM

from iact_assets.readers.opening import open_events
from iact_assets.science.arrays import take_rows
from iact_assets.science.columns import ELECTRON, GAMMA, HELIUM, PROTON
from iact_assets.science.file_facts import Target
from iact_assets.science.known_cameras import lst_camera, taiga_camera
from iact_assets.simulation.cosmic_rays import SPECTRA
from iact_assets.simulation.dl1_writer import write_simulation
from iact_assets.simulation.run import simulate
from iact_assets.simulation.settings import SimulationSettings
from iact_assets_tests.simulation.test_observation import icrs

MRK_421 = {"ra_deg": 166.114, "dec_deg": 38.209, "source_name": "Mrk 421"}


@pytest.mark.parametrize("camera", [lst_camera(), taiga_camera()])
def test_a_run_falls_on_its_night_and_its_source(simulated, camera):
    run, events = simulated(camera, "observed", 60, flux_crab=900, date="2024-03-09", zenith_deg=40, **MRK_421)
    local_s = events["trigger_time"] + run.info.site.longitude_deg * 240
    assert np.abs(local_s - datetime(2024, 3, 10, tzinfo=UTC).timestamp()).max() < 5 * 3600
    np.testing.assert_allclose(90 - events["pointing_alt"], 40, atol=1)
    gammas = take_rows(events, events["true_shower_primary_id"] == GAMMA)
    sky = icrs(run, gammas["trigger_time"], gammas["true_alt"], gammas["true_az"])
    assert len(sky) > 5
    np.testing.assert_allclose(sky.ra.deg, 166.114, atol=0.005)
    np.testing.assert_allclose(sky.dec.deg, 38.209, atol=0.005)


def test_the_file_names_the_source(tmp_path):
    write_simulation(tmp_path / "run.h5", lst_camera(), SimulationSettings("observed", 5, **MRK_421))
    with open_events(tmp_path / "run.h5") as source:
        assert source.info.target == Target("Mrk 421", 166.114, 38.209)


def test_dead_time_takes_events_and_live_time_alike(simulated):
    options = {"duration_s": 0.3, "flux_crab": 0, "pedestal_fraction": 0, "reuse": 20}
    free = simulated(lst_camera(), "observed", 1, **options)[0].observation
    run, events = simulated(lst_camera(), "observed", 1, dead_time_us=300, **options)
    seen = run.observation
    assert 300e-6 <= np.diff(events["trigger_time"]).min() < 310e-6
    assert seen.live_time_s < 0.7 * seen.duration_s
    assert seen.n_showers / seen.live_time_s == pytest.approx(free.n_showers / 0.3, rel=0.2)


def test_helium_and_electrons_join_the_cosmic_rays(simulated):
    _, events = simulated(lst_camera(), "observed", 1500, flux_crab=0, cosmic_rays=("proton", "helium", "electron"))
    protons, helium, electrons = (
        np.sum(events["true_shower_primary_id"] == kind) for kind in (PROTON, HELIUM, ELECTRON)
    )
    assert 0.1 < helium / protons < 0.7
    assert 0 < electrons / protons < 0.1


def test_electrons_shine_as_gammas_do_and_helium_less_than_protons(simulated):
    def light_pe(particle):
        options = {"energy_tev": (0.5, 0.51), "point_like": True, "max_impact_m": 100, "reuse": 1}
        charge_pe = simulated(lst_camera(), particle, 150, **options)[1]["charge_pe"]
        return np.mean((charge_pe - np.median(charge_pe)).sum(axis=1))

    assert light_pe("electron") == pytest.approx(light_pe("gamma"), rel=0.25)
    assert light_pe("helium") < 0.9 * light_pe("proton")


@pytest.mark.parametrize(
    ("name", "theirs"), [("proton", IRFDOC_PROTON_SPECTRUM), ("electron", IRFDOC_ELECTRON_SPECTRUM)]
)
def test_spectra_match_pyirf(name, theirs):
    energy_tev, ours = np.geomspace(0.01, 100, 9), SPECTRA[name]
    flux = ours.flux * energy_tev**ours.index * ours.excess(energy_tev)
    np.testing.assert_allclose(flux, theirs(energy_tev * u.TeV).to_value("1 / (TeV m2 s sr)"))


def test_a_seed_keeps_the_run_that_it_gave_in_the_first_release():
    assert simulate(lst_camera(), SimulationSettings("gamma", 50, seed=1)).obs_id == 1864072892


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"date": "9.3.2024"}, "YYYY-MM-DD"),
        ({"date": "1999-01-01"}, "year must be"),
        ({"ra_deg": 10}, "both ra_deg and dec_deg"),
        ({"ra_deg": 10, "dec_deg": -60}, "stays beyond 89"),
        ({"ra_deg": 10, "dec_deg": 89, "zenith_deg": 65}, "stays within 6"),
        ({"cosmic_rays": ("iron",)}, "name any of"),
        ({"particle": "gamma", "dead_time_us": 7}, "observed runs only"),
    ],
)
def test_impossible_runs_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        simulate(lst_camera(), SimulationSettings(**{"particle": "observed", **options}))
