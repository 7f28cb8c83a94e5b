"""The held-out simulations behind a bundle, and how many showers were thrown for them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from iact_assets.analysis.irfs import TRUTH_COLUMNS
from iact_assets.pipeline.engine.context import Context
from iact_assets.pipeline.models.baseline import scores_file
from iact_assets.pipeline.models.scored_parts import ScoredPart
from iact_assets.pipeline.models.stored_predictions import SCORES, with_predictions
from iact_assets.pipeline.models.summaries import Tensors
from iact_assets.pipeline.models.training_data import TrainingData
from iact_assets.science.arrays import Columns, concatenate_rows, take_rows
from iact_assets.science.columns import TRAIN, UNKNOWN
from iact_assets.science.file_facts import Production
from iact_assets.store.event_parts import read_roster
from iact_assets.store.records import Result, Summary


def held_out_events(
    context: Context, parts: list[ScoredPart], untriggered: list[Production]
) -> tuple[Columns, list[Production]]:
    """Validation and test rows with the champion's scores, as `measure_irfs` takes them."""
    productions, numbers = thrown_productions(context, parts, untriggered)
    chunks = []
    for scored in parts:
        by_run = numbers.get(scored.found.file_id, {})
        for columns in with_predictions(context, scored, [*TRUTH_COLUMNS, "obs_id"]):
            columns = take_rows(columns, columns["split"] != TRAIN)
            runs, run_of_row = np.unique(columns["obs_id"], return_inverse=True)
            first = next(iter(by_run.values()), UNKNOWN)
            chunks.append(columns | {"production": np.array([by_run.get(run, first) for run in runs], int)[run_of_row]})
    return concatenate_rows(chunks), productions


def with_baseline_scores(
    context: Context, events: Columns, tensors: Result[Tensors], baseline: Result[Summary]
) -> Iterator[tuple[str, str, Columns]]:
    """Each baseline's architecture and model_id, and the same rows with its scores in place of the champion's."""
    data = TrainingData.of(context, tensors)
    uids = data.images.columns["image_uid"][data.held_out]
    order = np.argsort(uids)
    rows = order[np.searchsorted(uids, events["image_uid"], sorter=order) % len(uids)]
    known = uids[rows] == events["image_uid"]
    for entry in baseline.summary.models:
        with np.load(scores_file(context.folder_of(baseline), entry.architecture)) as file:
            scores = {name: file[name][rows] if name in file else np.full(len(rows), np.nan) for name in SCORES}
        yield entry.architecture, entry.model_id, take_rows(events | scores, known)


def thrown_productions(
    context: Context, parts: list[ScoredPart], untriggered: list[Production]
) -> tuple[list[Production], dict[str, dict[int, int]]]:
    """Showers thrown at one telescope, and for each file and obs_id the number of its production in that list.

    Equal productions are one only if their files share images; two may otherwise just reuse a run number.
    """
    by_file: dict[str, list[ScoredPart]] = {}
    for scored in sorted(parts, key=lambda scored: scored.found.shadow is not None):
        by_file.setdefault(scored.found.file_id, []).append(scored)
    productions: list[Production] = []
    numbers: dict[str, dict[int, int]] = {}
    seen: dict[Production, int] = {}
    telescopes: dict[Production, int] = {}
    for file_id, own in by_file.items():
        file = own[0].found.file
        roster = read_roster(context.folder_of(file), ["part", "tel_id"])
        n_telescopes = len(np.unique(roster["tel_id"][np.isin(roster["part"], [s.found.part.number for s in own])]))
        for listed in file.info.productions:
            production = replace(listed, n_thrown=listed.n_thrown * n_telescopes)
            identity = replace(production, n_thrown=0)
            telescopes[replace(identity, obs_id=0)] = n_telescopes
            if own[0].found.shadow is None or identity not in seen:
                seen[identity] = len(productions)
                productions.append(production)
            elif production.n_thrown > productions[seen[identity]].n_thrown:
                productions[seen[identity]] = production
            numbers.setdefault(file_id, {})[production.obs_id] = seen[identity]
    # A file in which nothing triggered names no camera. It belongs with the productions that were set up like it.
    for production in sorted(set(untriggered), key=repr):
        if n_telescopes := telescopes.get(replace(production, obs_id=0, n_thrown=0), 0):
            productions.append(replace(production, n_thrown=production.n_thrown * n_telescopes))
    return productions, numbers
