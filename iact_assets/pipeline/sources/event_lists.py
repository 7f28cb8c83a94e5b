"""A GADF file for each observed run. `iact export dl3` gathers them under an index."""

from pathlib import Path

import numpy as np

from iact_assets.analysis.irfs import Irfs
from iact_assets.exports.dl3 import LIST_COLUMNS, write_run
from iact_assets.pipeline.engine.context import Context
from iact_assets.pipeline.models.scored_parts import ScoredPart
from iact_assets.pipeline.sources.bundles import Bundle
from iact_assets.pipeline.sources.observed_runs import ObservedRun, observed_runs
from iact_assets.pipeline.sources.summaries import EventLists, joined
from iact_assets.store.objects import fingerprint

_SPARE_NUMBERS = 10**9
_SAME_ZENITH_DEG = 5.0


def write_event_lists(
    context: Context, bundle: Bundle, obs_id: int, parts: list[ScoredPart], folder: Path
) -> EventLists:
    irfs, doubted, sizes = bundle.irfs(context), [], list[int]()
    runs, omitted, objects = observed_runs(context, obs_id, parts)
    for observed in runs:
        run = observed.run
        if irfs.response is None:
            omitted.append({"there is no effective area": (1, observed.name())})
        elif not run.is_steady:
            omitted.append({"its pointing moves on the sky, and a DL3 run has only one": (1, observed.name())})
        else:
            if doubt := _doubt(observed, bundle, irfs):
                doubted.append({doubt: (1, observed.name())})
            spare = _SPARE_NUMBERS + int(fingerprint(obs_id, run.tel_id, run.start_s), 16) % _SPARE_NUMBERS
            sizes.append(_write(context, bundle, irfs, observed, spare if sizes or obs_id < 0 else obs_id, folder))
    return EventLists(
        n_runs=len(sizes), n_events=sum(sizes), omitted=joined(omitted), doubted=joined(doubted), uses=objects
    )


def _doubt(observed: ObservedRun, bundle: Bundle, irfs: Irfs) -> str | None:
    """Why the IRFs may not describe the run."""
    run, (lowest, highest) = observed.run, irfs.altitudes_deg
    if bundle.result.summary.from_our_simulator and not observed.from_our_simulator:
        return "the IRFs come from `iact simulate`, not from a simulation of this telescope"
    if max(highest - run.pointing_alt_deg, run.pointing_alt_deg - lowest) > _SAME_ZENITH_DEG:
        return f"the IRFs average over simulations that are more than {_SAME_ZENITH_DEG:g} deg away in zenith"
    if irfs.response and run.target:
        inner, outer = irfs.response.offset_edges_deg[[0, -1]]
        if not inner <= run.offset_from(run.target.ra_deg, run.target.dec_deg) <= outer:
            return f"the target is outside the simulated offsets, {inner:.2f} to {outer:.2f} deg"
    return None


def _write(context: Context, bundle: Bundle, irfs: Irfs, observed: ObservedRun, obs_id: int, folder: Path) -> int:

    assert irfs.response is not None
    columns: dict[str, list] = {name: [np.empty(0, dtype)] for name, dtype in LIST_COLUMNS.items()}
    for chunk, _ in observed.gamma_like_chunks(context, irfs.cuts):
        for name, dtype in LIST_COLUMNS.items():
            columns[name].append(chunk[name].astype(dtype))
    events = {name: np.concatenate(columns.pop(name)) for name in LIST_COLUMNS}
    cards = {
        "TELESCOP": bundle.model.camera,
        "INSTRUME": bundle.model.camera,
        "MODEL_ID": bundle.model.model_id,
        "BUNDLE": bundle.keys["bundle_id"],
        "MIN_PE": bundle.model.intensity_cut,
        "SIM_DATA": observed.from_our_simulator,
        "SIM_IRFS": bundle.result.summary.from_our_simulator,
    }
    write_run(folder / f"dl3_{obs_id:06d}.fits", obs_id, observed.run, events, irfs.cuts, irfs.response, cards)
    return len(events["event_id"])
