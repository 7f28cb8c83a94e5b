import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import AltAz, EarthLocation, SkyCoord
from astropy.time import Time
from astropy.utils import iers
from scipy.stats import kstest

from iact_assets.science.arrays import take_rows
from iact_assets.science.columns import GAMMA, PROTON, UNKNOWN
from iact_assets.science.events import PEDESTAL_EVENT, SHOWER_EVENT
from iact_assets.science.known_cameras import lst_camera, taiga_camera
from iact_assets.simulation.run import simulate
from iact_assets.simulation.settings import SimulationSettings


@pytest.fixture(scope="module")
def half_gammas(simulated):
    return simulated(lst_camera(), "observed", 1500, gamma_fraction=0.5)


def icrs(run, unix_s, alt_deg, az_deg):
    site = run.info.site
    location = EarthLocation.from_geodetic(site.longitude_deg, site.latitude_deg, site.height_m)
    with iers.conf.set_temp("auto_download", False):
        frame = AltAz(obstime=Time(unix_s, format="unix"), location=location)
        return SkyCoord(alt=alt_deg * u.deg, az=az_deg * u.deg, frame=frame).icrs


@pytest.mark.parametrize(("camera", "wobble_deg", "zenith_deg"), [(taiga_camera(), 1.2, 35), (lst_camera(), 0.4, 20)])
def test_astropy_finds_the_source_and_a_fixed_wobble_position(simulated, camera, wobble_deg, zenith_deg):
    run, events = simulated(camera, "observed", 200, flux_crab=300, wobble_angle_deg=270)
    gammas = take_rows(events, events["true_shower_primary_id"] == GAMMA)
    source = SkyCoord(run.info.target.ra_deg * u.deg, run.info.target.dec_deg * u.deg)
    assert source.separation(icrs(run, gammas["trigger_time"], gammas["true_alt"], gammas["true_az"])).deg.max() < 0.003
    pointing = icrs(run, events["trigger_time"], events["pointing_alt"], events["pointing_az"])
    np.testing.assert_allclose(source.separation(pointing).deg, wobble_deg, atol=0.003)
    np.testing.assert_allclose(source.position_angle(pointing).deg, 270, atol=0.5)
    np.testing.assert_allclose(90 - events["pointing_alt"], zenith_deg, atol=1)


def test_batches_carry_no_labels():
    (batch,) = simulate(lst_camera(), SimulationSettings("observed", 20)).batches()
    known = {"obs_id", "event_id", "tel_id", "event_type", "trigger_time", "pointing_alt", "pointing_az"}
    assert set(batch.columns) == known


def test_a_run_has_the_asked_mixture_at_random_times(half_gammas):
    run, events = half_gammas
    primary, seen = events["true_shower_primary_id"], run.observation
    assert (seen.n_gammas, seen.n_protons) == ((primary == GAMMA).sum(), (primary == PROTON).sum())
    assert seen.n_gammas + seen.n_protons == 1500
    assert seen.n_gammas / 1500 == pytest.approx(0.5, abs=0.08)
    np.testing.assert_array_equal(events["event_type"], np.where(primary == UNKNOWN, PEDESTAL_EVENT, SHOWER_EVENT))
    assert 20 < (primary == UNKNOWN).sum() < 40
    np.testing.assert_array_equal(events["event_id"], 1 + np.arange(len(primary)))
    gaps_s = np.diff(events["trigger_time"][primary != UNKNOWN])
    assert kstest(gaps_s, "expon", args=(0, seen.live_time_s / 1500)).pvalue > 0.001


@pytest.mark.parametrize(("particle", "flux_at_1_tev"), [("gamma", 2.83e-7), ("proton", 9.8e-2)])
def test_a_productions_thrown_count_predicts_the_observed_counts(simulated, half_gammas, particle, flux_at_1_tev):
    seen, is_gamma = half_gammas[0].observation, particle == "gamma"
    run, events = simulated(lst_camera(), particle, 1500, point_like=is_gamma, spectral_index=-2.3)
    (thrown,) = run.info.productions
    thrown_at_1_tev = thrown.n_thrown * 1.3 / (thrown.energy_min_tev**-1.3 - thrown.energy_max_tev**-1.3)
    scale = seen.flux_crab if is_gamma else np.pi * np.radians(thrown.viewcone_max_deg) ** 2
    arriving_at_1_tev = flux_at_1_tev * scale * np.pi * thrown.max_impact_m**2 * seen.live_time_s
    expected = arriving_at_1_tev / thrown_at_1_tev * np.sum(events["true_energy"] ** (2.3 - 2.62))
    assert (seen.n_gammas if is_gamma else seen.n_protons) == pytest.approx(expected, rel=0.15)


def test_a_source_free_run_lasts_as_long_as_asked(simulated):
    run, events = simulated(lst_camera(), "observed", 1, duration_s=0.1, flux_crab=0, pedestal_fraction=0)
    assert (events["true_shower_primary_id"] == PROTON).all()
    assert run.observation.live_time_s == 0.1
    assert 0.09 < np.ptp(events["trigger_time"]) < 0.1


def test_sky_noise_and_dead_pixels_show_in_the_pedestals(simulated):
    def pedestals(**mismatch):
        _, events = simulated(lst_camera(), "observed", 60, pedestal_fraction=1, **mismatch)
        return events["charge_pe"][events["event_type"] == PEDESTAL_EVENT], events["charge_pe"]

    dark, _ = pedestals()
    assert np.quantile(dark, 0.95) == pytest.approx(3.95, abs=0.2)
    bright, everything = pedestals(sky_noise_factor=4, dead_pixel_share=0.02)
    dead = (everything == 0).all(axis=0)
    assert dead.sum() == 37
    assert 1.7 < bright[:, ~dead].std() / dark.std() < 2


def test_throughput_dims_images_and_blur_spreads_them(simulated):
    def medians(**mismatch):
        options = {"energy_tev": (0.5, 0.51), "point_like": True, "max_impact_m": 100, "reuse": 1}
        charge_pe = simulated(lst_camera(), "gamma", 150, **options, **mismatch)[1]["charge_pe"]
        signal_pe = (charge_pe - np.median(charge_pe)).sum(axis=1)
        return np.array([np.median(signal_pe), np.median(charge_pe.max(axis=1))])

    nominal = medians()
    np.testing.assert_allclose(medians(throughput=0.5) / nominal, 0.5, atol=0.08)
    size, peak = medians(blur_deg=0.15) / nominal
    assert size == pytest.approx(1, abs=0.1)
    assert peak < 0.5
