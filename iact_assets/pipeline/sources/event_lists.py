"""A GADF file for each observed run. `iact export dl3` gathers them under an index."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from iact_assets.analysis.errors import MissingInputError
from iact_assets.analysis.run_response import RunResponse
from iact_assets.exports.dl3 import LIST_COLUMNS, write_run
from iact_assets.pipeline.engine.context import Context
from iact_assets.pipeline.sources.observed_runs import ObservedRun
from iact_assets.pipeline.sources.summaries import EventLists, joined
from iact_assets.store.objects import fingerprint

_SPARE_NUMBERS = 10**9


def write_event_lists(context: Context, runs: list[ObservedRun], folder: Path) -> EventLists:
    """Of the runs under one number."""
    sizes, omitted, objects, gone = dict[int, int](), [], [], list[str]()
    for observed in runs:
        run = observed.run
        try:
            if not run.is_steady:
                raise MissingInputError("its pointing moves on the sky, and a DL3 run has only one")
            response, kept = observed.response(context, gone)
            if response is None:
                raise MissingInputError("no held-out gammas have thrown counts and a pointing, so there is no area")
        except MissingInputError as missing:
            omitted.append({str(missing): (1, observed.observation.name)})
            continue
        obs_id = run.obs_id
        if obs_id in sizes or not observed.observation.measured.has_own_number:
            obs_id = _SPARE_NUMBERS + int(fingerprint(obs_id, run.tel_id, run.start_s), 16) % _SPARE_NUMBERS
        sizes[obs_id] = _write(context, observed, response, obs_id, folder)
        objects += kept
    return EventLists(
        n_runs=len(sizes), n_events=sum(sizes.values()), omitted=joined(omitted), gone=gone, uses=sorted({*objects})
    )


def _write(context: Context, observed: ObservedRun, response: RunResponse, obs_id: int, folder: Path) -> int:
    bundle, observation = observed.bundle, observed.observation
    columns: dict[str, list] = {name: [np.empty(0, dtype)] for name, dtype in LIST_COLUMNS.items()}
    for chunk, _ in observed.gamma_like_chunks(context, response.cuts):
        for name, dtype in LIST_COLUMNS.items():
            columns[name].append(chunk[name].astype(dtype))
    events = {name: np.concatenate(columns.pop(name)) for name in LIST_COLUMNS}
    cards = {
        "TELESCOP": bundle.model.camera,
        "INSTRUME": bundle.model.camera,
        "MODEL_ID": bundle.model.model_id,
        "BUNDLE": bundle.keys["bundle_id"],
        "TRANSPAR": observation.sky.light,
        "SIM_DATA": observation.measured.from_our_simulator,
        "SIM_IRFS": bundle.result.summary.from_our_simulator,
    }
    run = replace(observed.run, target=observation.measured.source)
    write_run(folder / f"dl3_{obs_id:06d}.fits", obs_id, run, events, response, cards)
    return len(events["event_id"])
