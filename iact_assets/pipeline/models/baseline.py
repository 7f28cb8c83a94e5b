"""The Hillas baselines: what the network has to beat."""

from pathlib import Path

import numpy as np

from iact_assets.learning.trees.baselines import baseline_scores
from iact_assets.pipeline.engine.context import Context
from iact_assets.pipeline.engine.step import Edition
from iact_assets.pipeline.models.evaluation import draw_performance, evaluation_rows, headline
from iact_assets.pipeline.models.provenance import model_record
from iact_assets.pipeline.models.summaries import Tensors
from iact_assets.pipeline.models.training_data import TrainingData
from iact_assets.pipeline.models.varied_skies import VariedSkies
from iact_assets.store.records import Result, Summary
from iact_assets.store.tables import write_view_rows


def scores_file(folder: Path, architecture: str) -> Path:
    """A baseline's scores, row for row with TrainingData.held_out."""
    return folder / f"{architecture}_scores.npz"


def make_baselines(
    context: Context,
    tensors: Result[Tensors],
    choices: tuple[object, ...],
    edition: Edition,
    skies: VariedSkies,
    folder: Path,
) -> Summary:

    data, seed = TrainingData.of(context, tensors), context.settings.training.seed
    truth, entries, evaluations = data.columns(data.held_out), [], {}
    with skies.added_to(data) as varied:
        rows, assumes_source = (
            (varied.train, data.validation, data.held_out),
            context.settings.training.source_dependent_energy,
        )
        all_scores = baseline_scores(varied.images.columns, *rows, seed, "quick", assumes_source)
    for name, scores in all_scores.items():
        np.savez(scores_file(folder, name), allow_pickle=False, **scores)
        entry = model_record(
            tensors,
            tensors.summary.provenance,
            name,
            (*choices, *edition),
            kind="baseline",
            architecture=name,
            tasks=tensors.summary.baseline_tasks,
            n_train=len(data.train),
            settings={},
            seed=seed,
        )
        entries.append(entry)
        evaluations[name] = evaluation_rows(entry, truth, scores)
    write_view_rows(folder, "evaluation", (row for rows in evaluations.values() for row in rows))
    draw_performance(folder, evaluations)
    shown = {
        f"{name} {metric}": value for name, rows in evaluations.items() for metric, value in headline(rows).items()
    }
    return Summary(models=entries, shown=shown)
