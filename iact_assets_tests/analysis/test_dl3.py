import numpy as np
import pytest
from astropy.io import fits
from astropy.time import Time
from gammapy.data import DataStore

from benchmarks.gammapy_fit import fit_power_law
from iact_assets.analysis.detection import count_events
from iact_assets.analysis.run_response import RunResponse
from iact_assets.analysis.runs import gamma_like_events
from iact_assets.analysis.sky import offline_astropy
from iact_assets.exports.dl3 import write_indexes, write_run
from iact_assets.science.file_facts import Target


def export(folder, telescope, irfs, observed, target):
    runs, lists, own = [], [], RunResponse(irfs.cuts, irfs.response, (0.06, 70.0))
    for number, images in enumerate(observed):
        runs.append(telescope.run_of(images, number, target))
        lists.append(gamma_like_events(images, irfs.cuts, runs[-1]))
        write_run(folder / f"{number}.fits", number, runs[-1], lists[-1], own, {"TELESCOP": "T"})
    write_indexes(folder, [f"{number}.fits" for number in range(len(runs))])
    return runs, lists


def test_gammapy_recovers_the_injected_spectrum(telescope, formula_irfs, rng, tmp_path):
    observed = [
        telescope.observe(rng, 1800, 2, -2.3, angle_deg=90 * number, start_s=telescope.start_s - 2000 * (number + 1))
        for number in range(4)
    ]
    _, lists = export(tmp_path, telescope, formula_irfs, observed, telescope.source)
    fit = fit_power_law(tmp_path, telescope.source, reference_tev=1)
    assert fit.flux_error < 0.05 * fit.flux
    assert abs(fit.flux - 2 * 2.83e-11) < 2 * fit.flux_error
    assert abs(fit.index + 2.3) < 2 * fit.index_error
    ours = count_events(lists, telescope.source, formula_irfs.cuts)[0].in_regions
    assert ours == pytest.approx([fit.n_on, fit.n_off], abs=3)


def test_gammapy_reads_times_pointing_and_names_back(telescope, formula_irfs, rng, tmp_path):
    target = Target("Mrk 421 \N{GREEK SMALL LETTER GAMMA}'\n", 83.633, 22.0145)
    (run,), (events,) = export(tmp_path, telescope, formula_irfs, [telescope.observe(rng, 60, 1)], target)
    with offline_astropy():
        (observation,) = DataStore.from_dir(tmp_path).get_observations(required_irf="point-like")
        np.testing.assert_allclose(observation.events.time.unix, events["trigger_time"], rtol=0, atol=1e-4)
        assert abs((observation.gti.time_start[0] - Time(run.start_s, format="unix")).sec) < 1e-4
        assert observation.get_pointing_altaz(observation.tmid).alt.deg == pytest.approx(run.pointing_alt_deg, abs=0.1)
    assert observation.observation_live_time_duration.to_value("s") == pytest.approx(run.exposure.live_time_s)
    assert run.exposure.live_time_s == pytest.approx(60 / (1 + 30 * telescope.dead_time_s), rel=0.01)
    assert fits.getval(tmp_path / "0.fits", "OBJECT", "EVENTS").startswith("Mrk 421 \\u03b3")
    assert observation.aeff.meta["LO_THRES"] == 0.06
