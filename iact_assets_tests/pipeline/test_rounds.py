"""The bookkeeping of the nightly steps. The gate's judgement has its own tests, and is mostly replaced here."""

import json

import pytest

from iact_assets.learning.refinement import gate
from iact_assets.pipeline.engine.graph import JOB_STEPS, REFINE, outstanding_work
from iact_assets.pipeline.engine.running import run_step
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.models.steps import CHAMPION, CHECKPOINT, EVALUATION, TENSORS
from iact_assets.pipeline.refinement.rounds import next_round
from iact_assets.pipeline.refinement.steps import REFINED_CHAMPION
from iact_assets.store.layout import Layout

NIGHTLY = JOB_STEPS[REFINE]
TRAINING = [TENSORS, CHECKPOINT, EVALUATION, CHAMPION]


class Analysis:
    def __init__(self, home):
        self.home, self.layout = home, Layout(home.root)
        self.configure("")

    def configure(self, refinement):
        general = self.layout.settings_file.read_text().partition("[refinement]")[0]
        self.home.configure(f"{general}[refinement]\nepochs = 1\nconfidence = 0.5\n{refinement}")

    def run(self, steps=NIGHTLY, cut=50):
        return [run_step(self.layout, step, cut).n_computed for step in steps]

    def add_night(self, name="second.npz", rows=slice(200, 400)):
        self.home.drop(name, "observed", rows)
        self.home.iact("run", "--until", "features")

    @property
    def champion(self):
        return Snapshot.take(self.layout).registry.champion("TAIGA", 50)

    @property
    def is_up_to_date(self):
        return not outstanding_work(Snapshot.take(self.layout), NIGHTLY, 50)

    @property
    def fresh_runs(self):
        snapshot = Snapshot.take(self.layout)
        wanted = next_round(snapshot, self.champion, snapshot.history(REFINED_CHAMPION, 50))
        return (
            sorted(snapshot.path_of(snapshot.ledger.file(run)).stem for run in wanted.runs.values()) if wanted else []
        )

    @property
    def last_decision(self):
        return Snapshot.take(self.layout).ledger.decisions[-1]


@pytest.fixture
def analysis(trained_home):
    return Analysis(trained_home)


@pytest.fixture
def open_gate(monkeypatch):
    monkeypatch.setattr("iact_assets.pipeline.refinement.gate.judge", lambda *_: gate.Verdict(True, "let through", []))


def test_iact_refine_decides_once_and_a_refusal_uses_the_runs_up(analysis):
    home, supervised = analysis.home, analysis.champion
    analysis.configure("learning_rate_factor = 1e-6")  # so that the challenger cannot be clearly better
    analysis.add_night(rows=slice(200, 800))
    assert "refuse taiga-50-refined1-" in home.iact("refine").out
    assert "Nothing to refine" in home.iact("refine").out
    assert analysis.champion == supervised and analysis.is_up_to_date

    labelled = "FROM pseudo_labels JOIN hillas_features USING (image_uid)"
    found = home.rows(f"SELECT DISTINCT round, model_id, split, true_energy, confidence > 0.5 {labelled}")
    assert found == [(1, supervised.model_id, "train", None, True)]
    ((parent_id, refined_on, settings),) = home.rows(
        "SELECT parent_id, refined_on, settings FROM models WHERE kind = 'refined'"
    )
    assert parent_id == supervised.model_id and len(refined_on) == 2
    assert json.loads(settings)["matched_to"][0]["dark_std_pe"] == pytest.approx(2.3, abs=0.3)
    assert home.value("SELECT count(*) FROM evaluation WHERE model_id LIKE '%refined%' AND metric = 'energy_error'")
    pictures = {path.name for path in analysis.layout.objects.glob("*/*.png") if "cnn" not in path.parent.name}
    assert {"confidence.png", "learning_curve.png", "gate.png"} <= pictures


def test_rounds_build_on_each_other_and_a_withdrawal_undoes_them(analysis, open_gate):
    supervised = analysis.champion
    analysis.run()
    first = analysis.champion
    assert first.parent_id == supervised.model_id and analysis.is_up_to_date
    analysis.add_night()
    assert analysis.fresh_runs == ["second"]
    analysis.run()
    assert analysis.champion.parent_id == first.model_id
    assert analysis.home.value("SELECT len(refined_on) FROM models WHERE is_champion") == 2
    assert analysis.home.rows("SELECT DISTINCT round FROM pseudo_labels ORDER BY 1") == [(1,), (2,)]

    analysis.home.iact("withdraw", analysis.layout.inbox / "night.npz")
    analysis.run([CHAMPION])
    assert analysis.champion == supervised and "withdrawn" in analysis.last_decision.reason
    assert analysis.fresh_runs == ["second"]
    analysis.run()
    assert len(analysis.champion.refined_on) == 1 and analysis.is_up_to_date


def test_a_rollback_stands_until_a_new_supervised_champion_makes_all_runs_fresh(analysis, open_gate):
    supervised = analysis.champion
    analysis.run()
    analysis.home.iact("models", "rollback")
    assert analysis.champion == supervised and analysis.is_up_to_date
    analysis.home.iact("withdraw", analysis.layout.inbox / "gammas.npz")
    analysis.home.drop("other_gammas.npz", "gamma", slice(300, 800))
    analysis.home.iact("run", "--until", "features")
    analysis.run(TRAINING)
    assert analysis.champion != supervised and analysis.fresh_runs == ["night"]


def test_a_failed_round_resumes(analysis, open_gate, monkeypatch):
    with monkeypatch.context() as broken, pytest.raises(ZeroDivisionError):
        broken.setattr("iact_assets.pipeline.refinement.training.refine", lambda *_: 1 / 0)
        analysis.run()
    assert not analysis.is_up_to_date
    assert analysis.run() == [0, 1, 1, 1] and analysis.is_up_to_date


def test_a_pin_stops_a_round_without_using_its_runs_up(analysis, open_gate):
    supervised = analysis.champion
    analysis.run(NIGHTLY[:2])
    analysis.home.iact("models", "pin")
    analysis.run(NIGHTLY[2:])
    assert "pinned" in analysis.last_decision.reason and analysis.is_up_to_date
    analysis.home.iact("models", "unpin")
    assert analysis.champion == supervised and analysis.fresh_runs == ["night"]
    assert analysis.run() == [1, 1, 1, 1] and analysis.champion.parent_id == supervised.model_id


def test_an_unfinished_round_is_dropped_with_its_run(analysis):
    analysis.run(NIGHTLY[:2])
    analysis.home.iact("withdraw", analysis.layout.inbox / "night.npz")
    assert analysis.run() == [0, 0, 0, 0] and analysis.is_up_to_date


def test_a_round_says_when_the_simulation_files_are_gone(analysis):
    (analysis.layout.inbox / "protons.npz").unlink()
    analysis.run()
    assert "1 of 2 simulation files are gone" in analysis.last_decision.reason
    assert "used as they are" in analysis.last_decision.reason


def test_a_model_without_gammaness_has_nothing_to_refine(home):
    home.drop("gammas.npz", "gamma", slice(0, 300))
    home.drop("night.npz", "observed", slice(0, 200))
    home.iact("run", "--until", "features")
    analysis = Analysis(home)
    analysis.run(TRAINING)
    assert "energy" in analysis.champion.tasks and analysis.is_up_to_date


def test_the_teacher_may_come_from_another_cut(analysis):
    analysis.configure("teacher_cut = 100\n")
    assert "refinement.teacher_cut is 100" in analysis.home.iact("refine", status=1).err
    analysis.home.configure(analysis.layout.settings_file.read_text().replace("[50]", "[50, 100]"))
    analysis.run(TRAINING, cut=100)
    analysis.run(NIGHTLY[:1])
    teachers = "SELECT DISTINCT l.intensity_cut, m.intensity_cut FROM pseudo_labels l JOIN models m USING (model_id)"
    assert analysis.home.rows(teachers) == [(50, 100)]
