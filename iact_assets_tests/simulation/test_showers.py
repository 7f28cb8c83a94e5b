"""The physics, held to real showers on samples small enough for a test. benchmarks/simulator.py goes further."""

import numpy as np
import pytest

from benchmarks.simulator_instrument import muon_rings
from benchmarks.simulator_samples import along_axis, quantiles
from benchmarks.simulator_samples import simulated as cleaned
from benchmarks.simulator_taiga import largest_departures, real_gammas, simulated_gammas
from iact_assets.science.arrays import take_rows
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.known_cameras import lst_camera, taiga_camera
from iact_assets.simulation import light_tables as tables
from iact_assets.simulation.emitters import empty_emitters
from iact_assets.simulation.focal_plane import View
from iact_assets.simulation.instrument import build_optics
from iact_assets.simulation.settings import SimulationSettings
from iact_assets.simulation.telescopes import LST
from iact_assets.simulation.track_light import find_tracks


def bright_lst(particle, **options):
    settings = SimulationSettings(particle, 700, spectral_index=-2.6, min_signal_pe=650, **options)
    events = cleaned(lst_camera(), Cleaning(8, 4, 2), settings).columns
    return take_rows(events, (events["hillas_intensity"] > 800) & (events["hillas_intensity"] < 3200))


def test_lst_gammas_look_like_those_from_the_crab():
    gammas = bright_lst("gamma", point_like=True, energy_tev=(0.03, 20))
    away = -np.sign(along_axis(gammas, gammas["true_fov_lon"], gammas["true_fov_lat"]))
    assert np.median(gammas["hillas_width"]) == pytest.approx(0.084, rel=0.15)
    assert np.median(gammas["hillas_length"]) == pytest.approx(0.27, rel=0.15)
    assert np.median(away * gammas["hillas_skewness"]) == pytest.approx(0.46, abs=0.15)
    assert np.median(away * gammas["timing_slope"]) > 1
    assert 243 / 1.5 < 1e3 * np.median(gammas["true_energy"]) < 243 * 1.5


def test_lst_protons_are_broad_but_some_pass_for_gammas():
    protons = bright_lst("proton", energy_tev=(0.1, 50), viewcone_deg=2, max_impact_m=600)
    assert np.median(protons["hillas_width"]) == pytest.approx(0.178, rel=0.25)
    assert np.median(protons["hillas_length"]) == pytest.approx(0.41, rel=0.25)
    assert 0.01 < np.mean((protons["hillas_width"] < 0.102) & (protons["hillas_length"] < 0.36)) < 0.2


def test_taiga_gammas_follow_the_collaborations_monte_carlo(real_file):
    real_file("taiga/gamma_clean_iact01_14_7.txt")
    real, ours = real_gammas(), simulated_gammas(size=0.2)
    for name in ("hillas_intensity", "hillas_width", "hillas_length", "source_distance"):
        np.testing.assert_allclose(quantiles(ours[name]), quantiles(real[name]), rtol=0.15)
    assert max(map(abs, largest_departures(real, ours).values())) < 0.35


def test_the_light_pool_is_flat_and_then_falls(simulated):
    options = {"energy_tev": (100, 101), "point_like": True, "offset_deg": 0, "zenith_deg": 0, "max_impact_m": 300}
    _, events = simulated(taiga_camera(), "gamma", 600, **options)
    impact_m = np.hypot(events["true_core_x"], events["true_core_y"])
    inner, edge, outside = (np.median(events["total_pe"][np.abs(impact_m - m) < 15]) for m in (80, 110, 250))
    assert 0.6 < edge / inner < 1
    assert outside / edge < 0.25


def test_images_lie_towards_the_core(simulated):
    """Looking south, north is up in the field and west is to the right."""
    camera = taiga_camera()
    options = {"energy_tev": (100, 101), "point_like": True, "offset_deg": 0, "max_impact_m": 250}
    _, events = simulated(camera, "gamma", 200, **options)
    brightest = events["charge_pe"].argmax(axis=1)
    assert np.corrcoef(camera.fov_lat_deg[brightest], events["true_core_x"])[0, 1] > 0.9
    assert np.corrcoef(camera.fov_lon_deg[brightest], events["true_core_y"])[0, 1] > 0.9


def test_a_muon_through_the_mirror_draws_a_ring(rng):
    radius_deg, width_deg, total_pe = muon_rings(rng)
    assert np.median(radius_deg) == pytest.approx(1.2, abs=0.08)
    assert np.median(width_deg) < 0.07
    assert np.mean(total_pe / radius_deg) == pytest.approx(2225, rel=0.15)


def test_a_thinned_track_shines_like_its_copies_written_out(rng):
    optics, (thinned, written_out) = (
        build_optics(lst_camera(), LST, SimulationSettings()),
        (empty_emitters() for _ in "ab"),
    )
    turns = np.exp(2j * np.pi * np.arange(25) / 25)
    for emitters, turn, copies in ((thinned, turns[:1], 25), (written_out, turns, 1)):
        tracks, ground, slope = emitters.tracks[: len(turn)], (90 + 120j) * turn, (0.01 + 0.002j) * turn
        tracks["ground_x"], tracks["ground_y"], tracks["slope_x"], tracks["slope_y"] = (
            ground.real,
            ground.imag,
            slope.real,
            slope.imag,
        )
        for name, value in {"ground_r": 150, "z": 2500, "length": 5000, "cone": 0.02, "photons_per_m": 25}.items():
            tracks[name] = value
        tracks["copies"], emitters.counts[0] = copies, len(turn)
    views = [View(*rng.uniform(-250, 250, 2), 0.0, 0.01) for _ in range(200)]
    seen = np.empty_like(thinned.tracks)
    ours, expected = (
        [find_tracks(emitters, view, optics, seen) for view in views] for emitters in (thinned, written_out)
    )
    assert 0.3 < np.mean([n_seen > 0 for n_seen, _ in expected]) < 1
    np.testing.assert_allclose(ours, expected, rtol=1e-3)


def test_tabulated_light_is_normalised_and_under_its_envelope():
    light, angle = tables.light_tables(), np.arange(tables.N_ANGLES) * tables.ANGLE_STEP
    within_table = light.density @ (2 * np.pi * angle * tables.ANGLE_STEP)
    assert 0.9 < np.median(within_table) <= within_table.max() < 1.01
    assert (light.density * (tables.ENVELOPE_CORE + angle**2) <= light.envelope[:, None]).all()
