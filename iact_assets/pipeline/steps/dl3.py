"""dl3: a GADF file for each observed run. `iact export dl3` gathers them under an index."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import Step, Task
from iact_assets.pipeline.sources.bundles import Bundle, ScoredPart, bundles, scored_parts
from iact_assets.store.objects import Summary, fingerprint, make_object

if TYPE_CHECKING:
    from iact_assets.analysis.irfs import Irfs
    from iact_assets.pipeline.sources.observed_runs import ObservedRun

RUN_FILE = "run.fits"
_SAME_ZENITH_DEG = 5.0


def plan(snapshot: Snapshot, cut: int) -> list[Task]:
    tasks = []
    for bundle in bundles(snapshot, cut):
        if parts := scored_parts(snapshot, bundle.model, snapshot.observed_parts(bundle.model.camera)):
            inputs = (bundle.keys, [scored.inputs for scored in parts])
            tasks.append(Task(bundle.model.camera, inputs, partial(_make, snapshot, bundle, parts)))
    return tasks


def _make(snapshot: Snapshot, bundle: Bundle, parts: list[ScoredPart], folder: Path) -> Summary:
    from iact_assets.exports.dl3 import distinct_obs_ids
    from iact_assets.pipeline.sources.observed_runs import Omissions, observed_runs

    irfs, omitted, doubted = bundle.irfs(snapshot), Omissions("no DL3"), Omissions("fluxes will be biased")
    if irfs.response is None:
        return {"runs": {}, "notes": ["no DL3: there is no effective area"]}
    runs, objects = observed_runs(snapshot, parts, omitted)
    files, n_events = {}, 0
    for observed, obs_id in zip(runs, distinct_obs_ids([observed.run for observed in runs]), strict=True):
        if not observed.run.is_steady:
            omitted.add(observed.name(), "its pointing moves on the sky, and a DL3 run has only one")
            continue
        if doubt := _doubt(observed, bundle, irfs):
            doubted.add(observed.name(), doubt)
        name = files[f"dl3_{obs_id:06d}.fits"] = f"dl3_run-{fingerprint(bundle.keys, obs_id, observed.inputs)}"
        n_events += make_object(snapshot.layout, name, partial(_write, snapshot, bundle, irfs, observed, obs_id))["n"]
    shown = {"runs": len(files), "events": n_events, "export": f"iact export dl3 --cut {bundle.result.cut} --out DIR"}
    notes = [*omitted.notes(), *doubted.notes()]
    return {"runs": files, "shown": shown, "notes": notes, "uses": [*objects, *files.values()]}


def _doubt(observed: ObservedRun, bundle: Bundle, irfs: Irfs) -> str | None:
    """Why the IRFs may not describe the run."""
    run, (lowest, highest) = observed.run, irfs.altitudes_deg
    if bundle.result.summary["from_our_simulator"] and not observed.from_our_simulator:
        return "the IRFs come from `iact simulate`, not from a simulation of this telescope"
    if max(highest - run.pointing_alt_deg, run.pointing_alt_deg - lowest) > _SAME_ZENITH_DEG:
        return f"the IRFs average over simulations that are more than {_SAME_ZENITH_DEG:g} deg away in zenith"
    if irfs.response and run.target:
        inner, outer = irfs.response.offset_edges_deg[[0, -1]]
        if not inner <= run.offset_from(run.target.ra_deg, run.target.dec_deg) <= outer:
            return f"the target is outside the simulated offsets, {inner:.2f} to {outer:.2f} deg"
    return None


def _write(snapshot: Snapshot, bundle: Bundle, irfs: Irfs, observed: ObservedRun, obs_id: int, folder: Path) -> Summary:
    import numpy as np

    from iact_assets.exports.dl3 import LIST_COLUMNS, write_run

    assert irfs.response is not None
    columns: dict[str, list] = {name: [np.empty(0, dtype)] for name, dtype in LIST_COLUMNS.items()}
    for chunk, _ in observed.gamma_like_chunks(snapshot, irfs.cuts):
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
        "SIM_IRFS": bundle.result.summary["from_our_simulator"],
    }
    write_run(folder / RUN_FILE, obs_id, observed.run, events, irfs.cuts, irfs.response, cards)
    return {"n": len(events["event_id"])}


STEP = Step(
    "dl3",
    "analysis",
    "For each observed run, its gamma-like events with point-like IRFs, in the GADF format that Gammapy reads.",
    after=("irfs", "predictions"),
    plan=plan,
    needs="observed runs, and cuts from irfs",
)
