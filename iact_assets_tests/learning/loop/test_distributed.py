import os
import subprocess
import sys

from iact_assets.defs.instance import open_instance
from iact_assets.learning.loop.steps import Learner
from iact_assets.learning.model import load_model
from iact_assets.store.layout import Layout

ON_EACH_RANK = """
import os, pathlib, sys
from iact_assets.cli.main import main
from iact_assets.learning.loop import steps
from iact_assets.learning import training

train_model, step, seen = training.train_model, steps.Learner.step, []

def recorded_step(learner, batch):
    seen.extend(hash(tuple(image)) for image in batch.image_values[:, :5].tolist())
    step(learner, batch)

def recorded(*arguments, **options):
    model, folder = train_model(*arguments, **options), pathlib.Path(f"rank{os.environ['RANK']}")
    if not folder.exists():
        model.save(folder)
    (folder / "seen").write_text(" ".join(map(str, seen)))
    return model

training.train_model, steps.Learner.step = recorded, recorded_step
sys.argv = ["iact", "train"]
main()
"""


def test_two_gloo_ranks_share_one_training(home, tmp_path, monkeypatch):
    for particle in ("gamma", "proton"):
        home.drop(f"{particle}.npz", particle, slice(400))
    home.iact("run", "--until", "features")
    (tmp_path / "rank.py").write_text(ON_EACH_RANK)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    environment = os.environ | {"IACT_HOME": str(home.root), "CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run(
        [*torchrun, "--nproc-per-node", "2", "rank.py"], cwd=tmp_path, env=environment, check=True, timeout=400
    )

    (stored,) = (home.root / "store" / "objects" / name for name in home.objects("cnn_checkpoint"))
    weights = [
        (folder / "weights.safetensors").read_bytes() for folder in (tmp_path / "rank0", tmp_path / "rank1", stored)
    ]
    assert weights[0] == weights[1] == weights[2]
    first, second = (set((tmp_path / f"rank{rank}" / "seen").read_text().split()) for rank in range(2))
    assert not first & second
    assert abs(len(first) + len(second) - home.value("SELECT n_train FROM models")) <= 1
    assert len(load_model(stored).history) == 1

    with open_instance(Layout.open(home.root)) as instance:
        runs = [run.job_name for run in instance.get_runs() if run.is_success]
    assert runs[:2] == ["update_cut", "train_under_torchrun"]

    monkeypatch.delattr(Learner, "step")
    assert "TAIGA" in home.iact("train").out
