from dataclasses import replace

import numpy as np
import pytest
from astropy import units as u
from pyirf.simulations import SimulatedEventsInfo
from pyirf.spectral import IRFDOC_ELECTRON_SPECTRUM, PowerLaw

from iact_assets.analysis.errors import MissingInputError
from iact_assets.analysis.irfs import Irfs, measure_irfs
from iact_assets.analysis.regions import signed_significance
from iact_assets.analysis.response import measure_response, shower_sums
from iact_assets.analysis.settings import AnalysisSettings, OverlappingRegionsError, SelectionSettings, SourceSettings
from iact_assets.analysis.thrown import Sample
from iact_assets.science.arrays import take_rows
from iact_assets.science.columns import GAMMA, TEST, TRAIN, UNKNOWN, VALIDATION
from iact_assets.science.file_facts import Production

DEFAULTS = AnalysisSettings()
BOTH_CUTS = 0.7 * 0.7


@pytest.fixture
def point_like(telescope, rng):
    productions = [Production(1, GAMMA, 150_000, 0.5, 20.0, -1.5, 200.0, 0.0, 0.0)]
    return telescope.simulate(rng, productions), productions


@pytest.mark.parametrize("viewcone_deg", [0.0, 3.0])
def test_weights_match_pyirf(viewcone_deg):
    energy = np.array([0.2, 1.0, 30.0])
    columns = {"true_energy": energy, "true_fov_lon": np.ones(3), "true_fov_lat": np.zeros(3)}
    half = Production(1, GAMMA, 5000, 0.1, 50.0, -2.2, 300.0, 0.0, viewcone_deg)
    info = SimulatedEventsInfo(10_000, 0.1 * u.TeV, 50 * u.TeV, 300 * u.m, -2.2, 0 * u.deg, viewcone_deg * u.deg)
    theirs = PowerLaw.from_simulation(info, 1 * u.s)(energy * u.TeV).value
    np.testing.assert_allclose(1 / Sample(columns, [half, replace(half, obs_id=2)]).exposures(), 0.15 * theirs)


def test_effective_area_of_overlapping_productions_is_the_true_one(telescope, formula_irfs):
    response = formula_irfs.response
    energy = np.sqrt(response.true_edges_tev[:-1] * response.true_edges_tev[1:])[:, None]
    offset = (response.offset_edges_deg[:-1] + response.offset_edges_deg[1:]) / 2
    expected = BOTH_CUTS * telescope.area_m2(energy, offset)
    assert offset[1] == pytest.approx(telescope.wobble_deg)
    measured = (slice(2, -3), slice(0, 3))
    pulls = ((response.area_m2 - expected) / np.maximum(response.area_uncert_m2, 1))[measured]
    assert 0.7 < pulls.std() < 1.5
    assert (response.area_m2 / expected)[measured].mean() == pytest.approx(1, abs=0.03)


def test_point_like_gammas_give_one_offset(telescope, point_like):
    irfs = measure_irfs(*point_like, DEFAULTS, telescope.wobble_deg)
    assert irfs.response.offset_edges_deg == pytest.approx([0.5, 0.7])
    assert irfs.response.area_m2[4:-2].mean() == pytest.approx(BOTH_CUTS * telescope.area_m2(5, 0.6), rel=0.04)
    assert irfs.notes == ("no sensitivity: there are no diffuse protons with thrown counts",)


def test_resolutions_are_the_true_ones(telescope, formula_irfs):
    table = take_rows(formula_irfs.performance, formula_irfs.performance["n_gammas"] > 500)
    np.testing.assert_allclose(table["angular_resolution"], 1.515 * telescope.psf_sigma_deg, rtol=0.06)
    response = formula_irfs.response
    shares = response.dispersion * np.diff(response.migration_edges)[:, None]
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    log_migration = np.log(response.migration_edges[:-1] * response.migration_edges[1:]) / 2
    assert (shares[5:-5, :, 1] @ log_migration).mean() == pytest.approx(0.1, abs=0.015)


def test_rates_are_the_true_ones(telescope, formula_irfs):
    energy = np.geomspace(0.08, 50, 2000)
    table = formula_irfs.performance
    crab = np.trapezoid(2.83e-7 * energy**-2.62 * telescope.area_m2(energy, 0.85), energy) * 3600 * BOTH_CUTS
    assert table["crab_rate"].sum() == pytest.approx(crab, rel=0.04)
    protons_per_sr = np.trapezoid(9.8e-2 * energy**-2.62 * telescope.area_m2(energy, 0.85), energy) * 3600
    kept = (1 - 0.3**0.25) ** 2 * np.pi * np.radians(1.552 * telescope.psf_sigma_deg) ** 2
    # Helium is about as frequent as protons.
    assert 1.5 < (table["background_rate"] - table["electron_rate"]).sum() / (protons_per_sr * kept) < 2.6
    electrons = IRFDOC_ELECTRON_SPECTRUM(energy * u.TeV).to_value("TeV-1 m-2 h-1 sr-1") * telescope.area_m2(
        energy, 0.85
    )
    expected = np.trapezoid(electrons, energy) * 0.7 * np.pi * np.radians(1.552 * telescope.psf_sigma_deg) ** 2
    assert table["electron_rate"].sum() == pytest.approx(expected, rel=0.1)


def test_gammas_thrown_on_a_thin_ring_are_point_like(telescope, point_like):
    columns, (production,) = point_like
    ring = replace(production, viewcone_min_deg=0.5999, viewcone_max_deg=0.6001)
    areas = [measure_irfs(columns, [p], DEFAULTS, 0.6).response.area_m2 for p in (production, ring)]
    np.testing.assert_array_equal(*areas)


def test_gammas_in_the_off_regions_are_taken_off_the_area(formula_irfs, point_like):
    columns, productions = point_like
    is_flipped = np.arange(len(columns["split"])) % 4 == 0
    flipped = columns | {
        f"reco_fov_{x}": np.where(is_flipped, -1, 1) * columns[f"reco_fov_{x}"] for x in ("lon", "lat")
    }
    before, after = (measure_response(Sample(t, productions), formula_irfs.cuts).area_m2 for t in (columns, flipped))
    assert after.sum() / before.sum() == pytest.approx(3 / 4 - 1 / 4 / 3, abs=0.02)


def test_a_source_at_the_sensitivity_is_just_detectable(formula_irfs):
    table = take_rows(formula_irfs.performance, np.isfinite(formula_irfs.performance["relative_sensitivity"]))
    signal, background = 50 * table["crab_rate"] * table["relative_sensitivity"], 50 * table["background_rate"]
    margins = [
        signed_significance(signal + background, 3 * background, 1 / 3) / 5,
        signal / 10,
        signal / background / 0.05,
    ]
    assert len(signal) > 8
    np.testing.assert_allclose(np.min(margins, axis=0), 1, rtol=1e-4)


@pytest.mark.parametrize(("split", "cuts_move", "area_moves"), [(TRAIN, 0, 0), (VALIDATION, 1, 1), (TEST, 0, 1)])
def test_cuts_come_from_validation_and_areas_from_test(point_like, split, cuts_move, area_moves):
    columns, productions = point_like
    spoilt = columns | {"gammaness": np.where(columns["split"] == split, 0.9, 1) * columns["gammaness"]}
    before, after = (measure_irfs(table, productions, DEFAULTS, 0.6) for table in (columns, spoilt))
    assert (before.cuts.min_gammaness != after.cuts.min_gammaness).any() == cuts_move
    assert (before.response.area_m2 != after.response.area_m2).any() == area_moves


def test_reuses_of_a_shower_count_as_one_in_errors():
    total, error = shower_sums(np.array([0, 0, 1, 1]), np.ones(4), np.array([7, 7, 8, 9]), 2)
    assert total.tolist() == [2, 2]
    assert error == pytest.approx([2, np.sqrt(2)])


def test_without_thrown_counts_or_classes_the_rest_is_made(point_like, tmp_path):
    columns = {name: values for name, values in point_like[0].items() if name != "gammaness"}
    columns["production"] = columns["true_shower_primary_id"] = np.full(len(columns["split"]), UNKNOWN)
    (tmp_path / "irfs.npz").write_bytes(measure_irfs(columns, [], DEFAULTS, 0.6).to_bytes())
    irfs = Irfs.read(tmp_path / "irfs.npz")
    assert irfs.response is None
    assert [note.split(":")[0] for note in irfs.notes] == ["no gammaness cut", "no effective area", "no sensitivity"]
    assert np.nanmedian(irfs.performance["angular_resolution"]) == pytest.approx(0.12, abs=0.01)


def test_what_stops_the_cuts_is_named(point_like):
    columns, productions = point_like
    with pytest.raises(MissingInputError, match="does not reconstruct directions"):
        measure_irfs(columns | {"reco_fov_lon": columns["reco_fov_lon"] * np.nan}, productions, DEFAULTS, 0.6)
    with pytest.raises(MissingInputError, match="add gammas"):
        measure_irfs(take_rows(columns, slice(50)), productions, DEFAULTS, 0.6)
    with pytest.raises(MissingInputError, match="no simulated gammas"):
        measure_irfs(take_rows(columns, slice(0)), productions, DEFAULTS, 0.6)


def test_overlapping_off_regions_are_refused(point_like):
    with pytest.raises(OverlappingRegionsError, match=r"15 OFF regions of 0\.15 deg overlap"):
        AnalysisSettings(n_off_regions=15, max_theta_deg=0.15, wobble_offset_deg=0.4)
    with pytest.raises(OverlappingRegionsError):
        measure_irfs(*point_like, AnalysisSettings(n_off_regions=15, max_theta_deg=0.15), 0.4)
    narrowed = measure_irfs(*point_like, AnalysisSettings(n_off_regions=15), 0.4).cuts
    assert narrowed.max_theta_deg.max() < 0.4 * np.sin(np.pi / 16)


@pytest.mark.parametrize(
    ("section", "values"),
    [
        (SourceSettings, {"name": "Crab"}),
        (SourceSettings, {"ra_deg": 10.0, "dec_deg": 91.0}),
        (SelectionSettings, {"exclude": {3: "rain"}, "admit": {3: "fine"}}),
        (SelectionSettings, {"exclude": {3: " "}}),
        (SelectionSettings, {"min_transparency": 60}),
        (AnalysisSettings, {"gamma_efficiency": 70}),
        (AnalysisSettings, {"wobble_offset_deg": float("nan")}),
        (AnalysisSettings, {"n_off_regions": 0}),
    ],
)
def test_bad_settings_are_refused(section, values):
    with pytest.raises(ValueError, match=r"must be|give both"):
        section(**values)
