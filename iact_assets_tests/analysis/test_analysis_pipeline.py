"""From simulated DL1 files to a detection, exports and a report, through the iact command."""

import base64
import os
import re
import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest
from ctapipe.io import TableLoader
from iact_assets.pipeline.steps import dl3, irfs, predictions, source_detection
from iact_assets.pipeline.steps.irfs import pinned_notes

from benchmarks.gammapy_fit import fit_power_law
from iact_assets.pipeline.engine.graph import outstanding_work
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import run_step
from iact_assets.pipeline.sources.bundles import ScoredPart, bundles, scored_parts
from iact_assets.pipeline.sources.counting import detect_sources
from iact_assets.pipeline.sources.simulated_events import held_out_events, thrown_productions
from iact_assets.science.known_cameras import taiga_camera
from iact_assets.simulation.dl1_writer import write_simulation
from iact_assets.simulation.observation import SOURCE
from iact_assets.simulation.settings import SimulationSettings
from iact_assets.store.layout import Layout
from iact_assets_tests.small_analysis import Home

SETTINGS = "intensity_cuts = [50]\n[automation]\nsettle_seconds = 0\n[training]\nmax_epochs = 3\nprogress_bar = false\n"
ANALYSIS_STEPS = (predictions.STEP, irfs.STEP, source_detection.STEP, dl3.STEP)
FLUX_CRAB, RUN_S = 800.0, 20.0
GAMMAS = SimulationSettings("gamma", 5000, spectral_index=-2.2, viewcone_deg=2.0, reuse=3)


def simulate(home, name, settings):
    (home.root / "inbox").mkdir(exist_ok=True)
    write_simulation(home.root / "inbox" / f"{name}.dl1.h5", taiga_camera(), settings)


def observation(obs_id, **changes):
    return SimulationSettings("observed", seed=obs_id, obs_id=obs_id, duration_s=RUN_S, flux_crab=FLUX_CRAB, **changes)


def snapshot_of(home):
    return Snapshot.take(Layout.open(home.root))


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("analysed") / "home")
    home.configure(SETTINGS)
    simulate(home, "gamma", GAMMAS)
    simulate(home, "proton", SimulationSettings("proton", 800))
    simulate(home, "east", observation(1, wobble_angle_deg=90))
    simulate(home, "west", observation(2, wobble_angle_deg=270))
    home.iact("run")
    return home


@pytest.fixture
def copy(analysed, tmp_path, blank_figures):
    shutil.copytree(analysed.root, tmp_path / "copy", symlinks=True)
    return Home(tmp_path / "copy")


def test_the_source_is_detected_and_the_views_agree(analysed):
    runs = analysed.rows(
        "SELECT live_time, source_offset, cumulative_significance FROM source_detection ORDER BY start_time"
    )
    live_time, offset, significance = np.transpose(runs)
    np.testing.assert_allclose(live_time, RUN_S, rtol=0.03)
    np.testing.assert_allclose(offset, 1.2, atol=0.01)
    assert significance[1] > max(5, significance[0])
    assert analysed.value("SELECT sum(n_on) FROM theta_squared") >= analysed.value(
        "SELECT sum(n_on) FROM source_detection"
    )
    methods = analysed.rows("SELECT DISTINCT method FROM effective_area JOIN irfs USING (bundle_id, model_id, method)")
    assert sorted(methods) == [("boosted_trees",), ("network",), ("random_forest",)]


def test_gammapy_fits_the_exported_runs(analysed, tmp_path):
    analysed.iact("export", "dl3", "--out", tmp_path)
    fit = fit_power_law(tmp_path, SOURCE, reference_tev=8)
    assert [fit.n_on, fit.n_off] == pytest.approx(
        analysed.rows("SELECT sum(n_on), sum(n_off) FROM source_detection")[0], abs=2
    )
    # Every change to the network or the simulator redraws these, and the fit's errors leave out those of IRFs from
    # 300 gammas. test_dl3.py holds the line at 2 sigma.
    assert abs(fit.flux - FLUX_CRAB * 2.83e-11 * 8**-2.62) < 4 * fit.flux_error < 0.6 * fit.flux
    assert abs(fit.index + 2.62) < 4 * fit.index_error


def test_dl2_holds_the_predictions(analysed, tmp_path):
    paths = analysed.iact("export", "dl2", "--out", tmp_path).out.split()
    assert len(paths) == 4
    with TableLoader(next(path for path in paths if "east" in path.rpartition("/")[2])) as loader:
        table = loader.read_telescope_events()
    expected = analysed.rows("SELECT event_id, gammaness, reco_ra FROM predictions WHERE obs_id = 1 ORDER BY event_id")
    assert [tuple(row) for row in table["event_id", "IactAssets_tel_prediction", "IactAssets_tel_ra"]] == expected


def test_thrown_showers_count_once_and_for_files_with_no_image(copy):
    shutil.copy(copy.root / "inbox" / "gamma.dl1.h5", copy.root / "inbox" / "twin.dl1.h5")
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
    run_step(Layout.open(copy.root), predictions.STEP, 50)
    snapshot = snapshot_of(copy)
    simulated = [found for found in snapshot.parts if found.file.info["productions"]]
    _, productions = held_out_events(snapshot, scored_parts(snapshot, bundles(snapshot, 50)[0].model, simulated))
    assert copy.value("SELECT n_kept FROM files WHERE path LIKE '%dark%'") == 0
    expected = copy.rows("SELECT n_thrown FROM files WHERE n_thrown > 0 AND path NOT LIKE '%twin%' ORDER BY 1")
    assert len(expected) == 5
    assert sorted((production.n_thrown,) for production in productions) == expected


def test_every_telescope_of_an_array_is_thrown_at(home, real_file):
    home.configure(SETTINGS)
    path = real_file("ctapipe/gamma_diffuse.v7.6.dl1.h5")
    home.iact("run", path, "--until", "features")
    snapshot = snapshot_of(home)
    n_thrown = {
        camera: sum(
            p.n_thrown
            for p in thrown_productions(
                snapshot, [ScoredPart(f, None) for f in snapshot.parts if f.part.camera == camera]
            )[0]
        )
        for camera in {found.part.camera for found in snapshot.parts}
    }
    with h5py.File(path) as file:
        n_telescopes = len(file["dl1/event/telescope/images"])
    assert n_telescopes > len(n_thrown)
    assert sum(n_thrown.values()) == n_telescopes * home.value("SELECT n_thrown FROM files")


def test_a_pinned_bundle_stays_and_an_unpinned_one_follows(copy):
    def updated():
        for step in ANALYSIS_STEPS:
            run_step(Layout.open(copy.root), step, 50)
        return copy.rows("SELECT bundle_id, obs_id, n_on, alpha FROM source_detection WHERE obs_id < 3 ORDER BY obs_id")

    copy.iact("models", "pin")
    before, counted = updated(), copy.objects("counts")
    copy.configure(SETTINGS + "[analysis]\nn_off_regions = 5\n")
    simulate(copy, "more_gamma", replace(GAMMAS, n_events=200, seed=1))
    simulate(copy, "north", observation(3, wobble_angle_deg=0))
    simulate(copy, "on_axis", observation(4, offset_deg=0.05))
    copy.iact("run", "--until", "features")
    assert updated() == before
    assert len(copy.objects("counts") - counted) == 1
    assert re.search(r"no significance for run 4 .* overlap at an offset of 0\.05", copy.iact("status").out)
    assert "keeps the [analysis] settings" in pinned_notes(snapshot_of(copy))[0]

    copy.iact("models", "unpin")
    bundle_id, _, _, alpha = updated()[0]
    assert bundle_id != before[0][0]
    assert alpha == pytest.approx(1 / 5)


def test_runs_that_the_model_was_refined_on_are_marked(analysed):
    snapshot = snapshot_of(analysed)
    (bundle,) = bundles(snapshot, 50)
    east = analysed.value("SELECT file_ids[1] FROM source_detection WHERE obs_id = 1")
    refined = replace(bundle, model=replace(bundle.model, refined_on=[east]))
    parts = scored_parts(snapshot, bundle.model, snapshot.observed_parts("TAIGA"))
    (detection,), _, _ = detect_sources(snapshot, refined, bundle.irfs(snapshot).cuts, parts)
    rows = {row["obs_id"]: row for row in detection.rows()}
    assert (rows[1]["used_in_refinement"], rows[2]["used_in_refinement"]) == (True, False)
    assert detection.totals()["unrefined_significance"] == rows[2]["significance"]


def test_the_stated_source_wins_and_its_name_stays_text(copy, tmp_path):
    name = "<script>x</script> $\\\\frac{ {0} \N{GREEK SMALL LETTER GAMMA}"
    copy.configure(
        SETTINGS + f"[source]\nname = '{name}'\nra_deg = {SOURCE.ra_deg}\ndec_deg = {SOURCE.dec_deg + 1.2}\n"
    )
    assert copy.iact("report", "--out", tmp_path / "page.html").out.strip() == str(tmp_path / "page.html")
    assert copy.rows("SELECT DISTINCT source, abs(cumulative_significance) < 4 FROM source_detection") == [(name, True)]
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
