"""hillas_baseline: what the network has to beat."""

from functools import partial
from pathlib import Path

from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import Step, Task
from iact_assets.pipeline.models.provenance import model_entry
from iact_assets.store.objects import Summary
from iact_assets.store.records import Result


def plan(snapshot: Snapshot, cut: int) -> list[Task]:
    seed = snapshot.settings.training.seed
    return [
        Task(camera, _inputs(tensors, seed), partial(_make, snapshot, tensors, seed))
        for camera, tensors in snapshot.results("square_tensors", cut).items()
        if tensors.summary["baseline_tasks"]
    ]


def scores_file(folder: Path, architecture: str) -> Path:
    """A baseline's scores, row for row with TrainingData.held_out."""
    return folder / f"{architecture}_scores.npz"


def _inputs(tensors: Result, seed: int) -> tuple[str, int]:
    return tensors.summary["provenance"]["data_fingerprint"], seed


def _make(snapshot: Snapshot, tensors: Result, seed: int, folder: Path) -> Summary:
    import numpy as np

    from iact_assets.learning.trees.baselines import baseline_scores
    from iact_assets.pipeline.models.evaluation_rows import draw_performance, evaluation_rows, headline
    from iact_assets.pipeline.models.training_data import TrainingData
    from iact_assets.store.tables import write_view_rows

    data = TrainingData.of(snapshot, tensors)
    truth, entries, evaluations = data.columns(data.held_out), [], {}
    for name, scores in baseline_scores(data.images.columns, data.train, data.validation, data.held_out, seed).items():
        np.savez(scores_file(folder, name), allow_pickle=False, **scores)
        entry = model_entry(
            tensors,
            name,
            seed,
            kind="baseline",
            architecture=name,
            tasks=tensors.summary["baseline_tasks"],
            n_train=len(data.train),
            settings={},
            seed=seed,
        )
        entries.append(entry)
        evaluations[name] = evaluation_rows(entry["model_id"], tensors.scope, entry["intensity_cut"], truth, scores)
    write_view_rows(folder, "evaluation", (row for rows in evaluations.values() for row in rows))
    draw_performance(folder, evaluations)
    shown = {
        f"{name} {metric}": value for name, rows in evaluations.items() for metric, value in headline(rows).items()
    }
    return {"models": entries, "shown": shown}


STEP = Step(
    "hillas_baseline",
    "training",
    "A random forest and boosted trees on the image parameters, with the network's splits, and their evaluation.",
    after=("square_tensors",),
    plan=plan,
    needs="more labelled images; square_tensors says how many",
    views=("evaluation",),
    keeps_history=True,
)
