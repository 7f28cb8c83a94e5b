"""The held-out simulations behind a bundle, and how many showers were thrown for them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from iact_assets.analysis.irfs import TRUTH_COLUMNS
from iact_assets.analysis.thrown import TEST_SHARE
from iact_assets.pipeline.engine.context import Context, FilePart
from iact_assets.pipeline.models.baseline import scores_file
from iact_assets.pipeline.models.scored_parts import ScoredPart
from iact_assets.pipeline.models.stored_predictions import SCORES, with_predictions
from iact_assets.pipeline.models.summaries import Tensors
from iact_assets.pipeline.models.training_data import TrainingData
from iact_assets.pipeline.sources.productions import Thrown, thrown_productions
from iact_assets.science.arrays import Columns, concatenate_rows, take_rows
from iact_assets.science.columns import GAMMA, PROTON, TEST, TRAIN, UNKNOWN
from iact_assets.science.file_facts import Production
from iact_assets.store.records import Result, Summary

_TEST_SHARES = {None: TEST_SHARE, "train": 0.0, "test": 1.0}


@dataclass(frozen=True)
class HeldOut:
    """As `measure_irfs` takes them. Only the productions at `zenith_deg` have thrown counts."""

    events: Columns
    productions: list[Production]
    zenith_deg: float | None


def held_out_events(context: Context, parts: list[ScoredPart], untriggered: list[Production]) -> HeldOut:
    """Validation and test rows with the champion's scores."""
    found: list[FilePart] = [scored.found for scored in parts]
    thrown, numbers = thrown_productions(context, found, untriggered)
    chunks = []
    for scored in parts:
        by_run = numbers.get(scored.found.file_id, {})
        for columns in with_predictions(context, scored, [*TRUTH_COLUMNS, "obs_id"]):
            columns = take_rows(columns, columns["split"] != TRAIN)
            runs, run_of_row = np.unique(columns["obs_id"], return_inverse=True)
            first = next(iter(by_run.values()), UNKNOWN)
            chunks.append(columns | {"production": np.array([by_run.get(run, first) for run in runs], int)[run_of_row]})
    events = concatenate_rows(chunks)
    zenith_deg = _fullest_zenith(events, thrown)
    shares = [_TEST_SHARES[own.role] / TEST_SHARE * (_zenith_of(own) == zenith_deg) for own in thrown]
    productions = [
        replace(own.production, n_thrown=round(own.production.n_thrown * share))
        for own, share in zip(thrown, shares, strict=True)
    ]
    return HeldOut(events, productions, zenith_deg)


def _zenith_of(thrown: Thrown) -> float | None:
    return None if thrown.zenith_deg is None else float(round(thrown.zenith_deg))


def _fullest_zenith(events: Columns, thrown: list[Thrown]) -> float | None:
    """That with the most test gammas, if possible among those with protons."""
    counts = {primary: Counter[float | None]() for primary in (GAMMA, PROTON)}
    for number, n_images in Counter(events["production"][events["split"] == TEST].tolist()).items():
        if number != UNKNOWN and (primary := thrown[number].production.primary_id) in counts:
            counts[primary][_zenith_of(thrown[number])] += n_images
    return max(counts[GAMMA], key=lambda zenith: (zenith in counts[PROTON], counts[GAMMA][zenith]), default=None)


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
