"""From simulated DL1 files to a detection, exports and a report, through the iact command."""

import base64
import os
import re
import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest
from astropy.io import fits
from ctapipe.io import TableLoader
from numpy.lib.recfunctions import append_fields

from benchmarks.flux_recovery import fit_runs
from iact_assets.pipeline.engine.graph import outstanding_work
from iact_assets.pipeline.engine.running import run_step
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.models.steps import PREDICTIONS, TENSORS
from iact_assets.pipeline.models.training_data import TrainingData
from iact_assets.pipeline.models.varied_skies import VariedSkies
from iact_assets.pipeline.report.notes import notes
from iact_assets.pipeline.sources import steps as sources
from iact_assets.pipeline.sources.productions import thrown_productions
from iact_assets.pipeline.sources.run_steps import MEASURED_RUNS, OBSERVATIONS, simulation_files
from iact_assets.science.known_cameras import taiga_camera
from iact_assets.simulation.dl1_writer import write_simulation
from iact_assets.simulation.observation import SOURCE
from iact_assets.simulation.settings import SimulationSettings
from iact_assets.store.layout import Layout
from iact_assets_tests.small_analysis import Home

SETTINGS = """intensity_cuts = [50]
[automation]
settle_seconds = 0
[training]
max_epochs = 3
progress_bar = false
[selection]
admit.2 = "just beyond TAIGA's limit on noise"
"""
ANALYSIS_STEPS = (PREDICTIONS, *sources.STEPS)
FLUX_CRAB, RUN_S = 1500.0, 60.0
GAMMAS = SimulationSettings("gamma", 1500, spectral_index=-2.2, point_like=True, reuse=2)


def simulate(home, name, settings):
    path = home.root / "inbox" / f"{name}.dl1.h5"
    path.parent.mkdir(parents=True, exist_ok=True)
    write_simulation(path, taiga_camera(), settings)
    return path


def observation(obs_id, **changes):
    usual = {"seed": obs_id, "duration_s": RUN_S, "flux_crab": FLUX_CRAB, "zenith_deg": 33}
    return SimulationSettings("observed", obs_id=obs_id, **usual | changes)


def snapshot_of(home):
    return Snapshot.take(Layout.open(home.root))


def update(home, steps=ANALYSIS_STEPS):
    """Without training again."""
    home.iact("run", "--until", "features")
    for step in steps:
        run_step(Layout.open(home.root), step, 50)


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("analysed") / "home")
    home.configure(SETTINGS)
    for zenith in (30, 45):
        simulate(home, f"test/gamma{zenith}", replace(GAMMAS, zenith_deg=zenith))
        simulate(home, f"gamma{zenith}", replace(GAMMAS, n_events=800, zenith_deg=zenith, seed=1))
        simulate(home, f"proton{zenith}", SimulationSettings("proton", 1500, zenith_deg=zenith, spectral_index=-2.5))
    simulate(home, "east", observation(1, wobble_angle_deg=90))
    hazy_moon = {"zenith_deg": 40, "sky_noise_factor": 3, "throughput": 0.65, "duration_s": 2 * RUN_S}
    simulate(home, "west", observation(2, wobble_angle_deg=270, **hazy_moon))
    home.iact("run", home.root / "inbox" / "test", "--role", "test")
    return home


@pytest.fixture
def copy(analysed, tmp_path, blank_figures):
    shutil.copytree(analysed.root, tmp_path / "copy", symlinks=True)
    return Home(tmp_path / "copy")


def test_the_source_is_detected_and_the_views_agree(analysed):
    runs = analysed.rows("SELECT live_time, source_offset, significance FROM source_detection ORDER BY obs_id")
    live_time, offset, significance = np.transpose(runs)
    np.testing.assert_allclose(live_time, [RUN_S, 2 * RUN_S], rtol=0.03)
    np.testing.assert_allclose(offset, 1.2, atol=0.01)
    assert analysed.value("SELECT max(cumulative_significance) FROM source_detection") > max(5, *significance)
    assert analysed.value("SELECT sum(n_on) FROM theta_squared") >= analysed.value(
        "SELECT sum(n_on) FROM source_detection"
    )
    methods = analysed.rows("SELECT DISTINCT method FROM effective_area JOIN irfs USING (bundle_id, model_id, method)")
    assert sorted(methods) == [("boosted_trees",), ("network",), ("random_forest",)]


def test_each_run_has_its_sky_measured(analysed):
    query = "SELECT source, is_used, zenith, sky_noise, transparency FROM observations ORDER BY obs_id"
    clear, hazy = analysed.rows(query)
    assert clear[:2] == hazy[:2] == (SOURCE.name, True)
    assert (clear[2], hazy[2]) == pytest.approx((33, 40), abs=1.5)
    assert hazy[3] / clear[3] == pytest.approx(1.65, abs=0.1)
    assert (clear[4], hazy[4]) == pytest.approx((1, 0.65), abs=0.08)


def test_gammapy_finds_the_flux_of_each_run_whatever_its_sky(analysed, tmp_path):
    analysed.iact("export", "dl3", "--out", tmp_path)
    fitted = fit_runs(tmp_path, SOURCE)
    assert fitted.keys() == {1, 2}
    # The fit's errors leave out those of so few simulations.
    for fit, pivot_tev in fitted.values():
        truth = FLUX_CRAB * 2.83e-11 * pivot_tev**-2.62
        assert abs(fit.flux - truth) < 0.05 * truth + 2.5 * fit.flux_error < 0.4 * truth
        assert abs(fit.index + 2.62) < 0.05 + 3 * fit.index_error < 0.5
    clear, hazy = (fits.getval(path, "LO_THRES", "EFFECTIVE AREA") for path in sorted(tmp_path.glob("dl3_*")))
    assert hazy > clear


def test_a_campaign_is_also_trained_under_other_skies(analysed):
    snapshot = snapshot_of(analysed)
    tensors = snapshot.result(TENSORS, 50, "TAIGA")
    data = TrainingData.of(snapshot, tensors)
    with VariedSkies(snapshot.context, tensors, snapshot.labelled_parts("TAIGA")).added_to(data) as varied:
        originals, copies = data.columns(data.train), varied.columns(varied.train[len(data.train) :])
    assert 0.25 < len(copies["split"]) / len(data.train) < 0.45
    _, own, copied = np.intersect1d(originals["image_uid"], copies["image_uid"], return_indices=True)
    assert len(own) > 0.95 * len(copies["split"])
    light = copies["true_energy"][copied] / originals["true_energy"][own]
    assert 0.6 <= light.min() < 0.7 < 0.9 < light.max() <= 1
    assert copies["morphology_n_islands"][copied].mean() > originals["morphology_n_islands"][own].mean()


def test_a_role_keeps_a_production_on_one_side(copy):
    query = "SELECT role, list_sort(list(DISTINCT split)) FROM hillas_features JOIN files USING (file_id) GROUP BY role"
    copy.iact("run", copy.root / "inbox" / "gamma30.dl1.h5", "--role", "train", "--until", "features")
    assert dict(copy.rows(query)) == {
        None: ["test", "train", "validation"],
        "train": ["train", "validation"],
        "test": ["test"],
    }


def test_bad_and_uncovered_runs_give_no_number_and_say_why(copy, tmp_path):
    short = {"duration_s": 10, "flux_crab": 0}
    for obs_id, changes in {3: {"zenith_deg": 60}, 4: {"dead_pixel_share": 0.2}, 5: {"throughput": 0.35}}.items():
        simulate(
            copy, f"run{obs_id}", observation(obs_id, **short | changes | {"duration_s": 40 if obs_id == 5 else 10})
        )
    copy.configure(SETTINGS + "exclude.1 = 'car lights'\nadmit.3 = 'please'\n")
    update(copy)
    reasons = dict(copy.rows("SELECT obs_id, reason FROM observations WHERE NOT is_used"))
    assert reasons.keys() == {1, 3, 4, 5}
    for obs_id, words in {1: "excluded: car lights", 3: "do not cover", 4: "are dead", 5: "of the light"}.items():
        assert words in reasons[obs_id]
    assert copy.rows("SELECT obs_id FROM source_detection") == [(2,)]
    assert "excluded: car lights" in copy.value("SELECT faults FROM run_quality WHERE file_id LIKE 'east%'")
    assert "no flux and no significance for run 1: excluded" in copy.iact("export", "dl3", "--out", tmp_path / "a").err
    assert [path.name for path in (tmp_path / "a").glob("dl3_*")] == ["dl3_000002.fits"]


def test_an_export_keeps_its_numbers_and_no_stale_file(copy, tmp_path):
    def exported():
        copy.iact("export", "dl3", "--out", out)
        return {fits.getval(path, "TSTART", "EVENTS"): path.name for path in out.glob("dl3_?????*.fits")}

    (out := tmp_path / "dl3").mkdir()
    (out / "dl3_7.fits").write_text("the user's")
    before = exported()
    simulate(copy, "same_number", observation(1, seed=9, duration_s=20, date="2019-11-01"))
    with_earlier = exported()
    assert len(with_earlier) == 3
    assert before.items() < with_earlier.items()
    copy.iact("withdraw", copy.root / "inbox" / "east.dl1.h5")
    assert exported() == {start: name for start, name in with_earlier.items() if name != "dl3_000001.fits"}
    assert (out / "dl3_7.fits").exists()


def test_a_run_waits_for_the_simulations_that_it_needs(copy, tmp_path):
    def counted():
        update(copy)
        return [obs_id for (obs_id,) in copy.rows("SELECT obs_id FROM source_detection ORDER BY obs_id")]

    update(copy)
    shutil.move(copy.root / "inbox" / "test", tmp_path / "archive")
    simulate(copy, "dark", observation(3, duration_s=20))
    simulate(copy, "dead", observation(4, duration_s=20, dead_pixel_share=0.04))
    assert counted() == [1, 2, 3]
    assert re.search(r"run 4: its sky cannot be matched until inbox/test/gamma\S+ is back", copy.iact("status").out)
    assert not outstanding_work(snapshot_of(copy), ANALYSIS_STEPS, 50)
    shutil.move(tmp_path / "archive", copy.root / "inbox" / "test")
    assert counted() == [1, 2, 3, 4]


def test_a_run_with_parameters_only_is_named(copy):
    with h5py.File(simulate(copy, "bare", observation(6, duration_s=5)), "r+") as file:
        keys = file["dl1/event/telescope/images/tel_001"].fields(["obs_id", "event_id", "tel_id"])[:]
        names = [f"hillas_{name}" for name in ("intensity", "fov_lon", "fov_lat", "length", "width", "psi")]
        table = append_fields(
            keys, names, [np.full(len(keys), value) for value in (200.0, 1, 1, 0.3, 0.1, 0)], usemask=False
        )
        file["dl1/event/telescope/parameters/tel_001"] = table
        del file["dl1/event/telescope/images"]
    update(copy, [MEASURED_RUNS, OBSERVATIONS])
    assert "only image parameters" in copy.value("SELECT reason FROM observations WHERE obs_id = 6")


def test_dl2_holds_the_predictions(analysed, tmp_path):
    paths = analysed.iact("export", "dl2", "--out", tmp_path).out.split()
    assert len(paths) == 8
    with TableLoader(next(path for path in paths if "east" in path.rpartition("/")[2])) as loader:
        table = loader.read_telescope_events()
    expected = analysed.rows("SELECT event_id, gammaness, reco_ra FROM predictions WHERE obs_id = 1 ORDER BY event_id")
    assert [tuple(row) for row in table["event_id", "IactAssets_tel_prediction", "IactAssets_tel_ra"]] == expected


def test_thrown_showers_count_once_and_for_files_with_no_image(copy):
    shutil.copy(copy.root / "inbox" / "gamma30.dl1.h5", copy.root / "inbox" / "twin.dl1.h5")
    shutil.copy(copy.root / "inbox" / "east.dl1.h5", copy.root / "inbox" / "same_night.dl1.h5")
    copy.iact("run", "--until", "features")
    assert not outstanding_work(snapshot_of(copy), ANALYSIS_STEPS, 50)

    whole = SimulationSettings("gamma", 300, obs_id=7)
    simulate(copy, "whole", whole)
    simulate(copy, "reused", replace(whole, seed=1))
    simulate(copy, "dark", replace(whole, obs_id=8))
    with h5py.File(copy.root / "inbox" / "dark.dl1.h5", "r+") as file:
        images = file["dl1/event/telescope/images/tel_001"]
        images["image"] = np.zeros_like(images["image"])
    copy.iact("run", "--until", "features")
    snapshot = snapshot_of(copy)
    thrown, _ = thrown_productions(snapshot, simulation_files(snapshot, "TAIGA").parts, [])
    assert copy.value("SELECT n_kept FROM files WHERE path LIKE '%dark%'") == 0
    expected = copy.rows("SELECT n_thrown FROM files WHERE n_thrown > 0 ORDER BY 1")
    assert len(expected) == 9
    assert sorted((own.production.n_thrown,) for own in thrown) == expected


def test_every_telescope_of_an_array_is_thrown_at(home, real_file):
    home.configure(SETTINGS)
    path = real_file("ctapipe/gamma_diffuse.v7.6.dl1.h5")
    home.iact("run", path, "--until", "features")
    snapshot = snapshot_of(home)
    n_thrown = {
        camera: sum(
            own.production.n_thrown for own in thrown_productions(snapshot, list(snapshot.parts_of(camera)), [])[0]
        )
        for camera in snapshot.cameras
    }
    # Of its 13 telescopes, these are the 9 MSTs. Fewer of them triggered.
    assert n_thrown == {"MSTx-NectarCam": 9 * home.value("SELECT n_thrown FROM files")}
    assert home.value("SELECT count(DISTINCT tel_id) FROM hillas_features") < 9


def test_a_pinned_bundle_stays_and_an_unpinned_one_follows(copy):
    def updated():
        update(copy)
        return copy.rows("SELECT bundle_id, obs_id, alpha FROM source_detection WHERE obs_id < 3 ORDER BY obs_id")

    copy.iact("models", "pin")
    before, nodes = updated(), copy.objects("gammas")
    copy.configure(SETTINGS + "[analysis]\nn_off_regions = 5\n")
    simulate(copy, "more_gamma", replace(GAMMAS, n_events=200, seed=2, zenith_deg=30))
    simulate(copy, "north", observation(3, wobble_angle_deg=0, duration_s=20))
    simulate(copy, "on_axis", observation(4, offset_deg=0.05, duration_s=10))
    assert updated() == before
    assert copy.objects("gammas") == nodes
    assert re.search(r"no significance for run 4: .* offset of 0\.05", copy.iact("status").out)
    assert "keeps the [analysis] settings" in notes(snapshot_of(copy))[0]

    copy.iact("models", "unpin")
    bundle_id, _, alpha = updated()[0]
    assert bundle_id != before[0][0]
    assert alpha == pytest.approx(1 / 5)


def test_runs_that_the_model_was_refined_on_are_marked(copy, monkeypatch):
    east = copy.value("SELECT file_ids[1] FROM source_detection WHERE obs_id = 1")
    monkeypatch.setattr("iact_assets.pipeline.engine.registry.Registry.refined_on", lambda *_: {east})
    copy.iact("run", "--force", "run_counts")
    rows = copy.rows("SELECT used_in_refinement, significance FROM source_detection ORDER BY obs_id")
    assert [is_marked for is_marked, _ in rows] == [True, False]
    assert sources.detections(snapshot_of(copy))[0].unrefined_significance == pytest.approx(rows[1][1])


def test_the_stated_source_wins_and_its_name_stays_text(copy, tmp_path):
    name = "<script>x</script> $\\\\frac{ {0} \N{GREEK SMALL LETTER GAMMA}"
    places = {"far": (166.1, 38.2), name: (SOURCE.ra_deg, SOURCE.dec_deg + 0.02)}
    tables = (f"[[source]]\nname = '{key}'\nra_deg = {ra}\ndec_deg = {dec}\n" for key, (ra, dec) in places.items())
    copy.configure(SETTINGS + "".join(tables))
    assert copy.iact("report", "--out", tmp_path / "page.html").out.strip() == str(tmp_path / "page.html")
    assert copy.rows("SELECT DISTINCT source, source_dec FROM source_detection") == [(name, places[name][1])]
    copy.iact("export", "dl3", "--out", tmp_path)
    assert fits.getval(tmp_path / "dl3_000001.fits", "DEC_OBJ", "EVENTS") == pytest.approx(places[name][1])
    page = (tmp_path / "page.html").read_text()
    assert "&lt;script&gt;x" in page
    assert "<script" not in page


def test_the_report_is_complete_and_self_contained(analysed):
    page = (analysed.root / "report.html").read_text()
    sections = dict(re.findall(r"<h3>(.*?)</h3>(.*?)</section>", page, re.DOTALL))
    for title in ("Theta-squared and sky map", "Sensitivity and response", "Example events", "Latent space"):
        assert base64.b64decode(re.findall(r'base64,(.*?)"', sections[title])[0]).startswith(b"\x89PNG")
        assert '<span class="tag">simulated' in sections[title]
    assert all(
        "<table>" in sections[title] for title in ("Cut flow", "Baselines against the network", "Refinement history")
    )
    assert not re.findall(r'(?:src|href)="(?!data:|#)', page)


def test_without_pointing_or_thrown_counts_the_rest_is_made(trained_home, tmp_path, blank_figures):
    assert "no IRFs, detection or DL3" in trained_home.iact("status").out
    assert (
        "There is no DL3 above 50 p.e." in trained_home.iact("export", "dl3", "--out", tmp_path / "dl3", status=1).err
    )
    trained_home.drop("numberless.npz", "observed", slice(300, 340), event_id=np.zeros(40, int))
    pairs = {"event_id": np.arange(40) // 2, "tel_id": 1 + np.arange(40) % 2, "obs_id": np.full(40, 9)}
    trained_home.drop("two_telescopes.npz", "observed", slice(340, 380), **pairs)
    outcome = trained_home.iact("export", "dl2", "--out", tmp_path / "dl2")
    assert outcome.err.count("event_id counts images") == 1
    n_rows = 0
    for path in outcome.out.split():
        with TableLoader(path) as loader:
            n_rows += len(loader.read_telescope_events())
    assert n_rows == trained_home.value("SELECT count(*) FROM predictions")


def test_exports_refuse_a_bad_destination_or_cut(home, tmp_path):
    assert "inside the inbox" in home.iact("export", "dl2", "--out", home.root / "inbox" / "dl2", status=1).err
    assert "cuts are 50" in home.iact("export", "dl3", "--out", tmp_path, "--cut", 70, status=1).err
    assert "no predictions" in home.iact("export", "dl2", "--out", tmp_path, status=1).err
    assert "nothing to report" in home.iact("report", status=1).err


@pytest.mark.system
def test_the_report_shows_in_a_browser(analysed):
    from playwright.sync_api import sync_playwright

    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program, args=quiet).new_page()
        page.goto((analysed.root / "report.html").as_uri())
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) >= 7
        assert min(widths) > 200
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert "sigma" in page.inner_text(".headline")
