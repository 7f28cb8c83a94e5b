"""The report's sections on one camera. Tables cover every cut; figures of the higher cuts are folded away."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from iact_assets.pipeline.engine.publishing import catalog_of, model_rows
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import Step
from iact_assets.pipeline.models.steps import EVALUATION, LATENT_SPACE
from iact_assets.pipeline.refinement.steps import REFINED_CHAMPION
from iact_assets.pipeline.report.notes import step_notes
from iact_assets.pipeline.sources.run_steps import OBSERVATIONS
from iact_assets.pipeline.sources.steps import DETECTION, DL3, IRFS
from iact_assets.pipeline.sources.summaries import Detected
from iact_assets.reports.headlines import HEADLINE_QUERY, HEADLINES
from iact_assets.reports.page import Picture, Section, Table, with_error
from iact_assets.reports.source_figures import FEW_PROTONS
from iact_assets.science.outcomes import Outcome
from iact_assets.store.query import run_query
from iact_assets.store.records import Result, Summary

_MOST_ROWS = 40
_PERFORMANCE_CAPTIONS = {
    "roc_and_q.png": "Separation of gammas from hadrons by the newest supervised network and the Hillas baselines.",
    "resolution.png": "Errors on all test gammas, before any gammaness cut.",
}
_DETECTION_CAPTION = (
    "The map uses one radius at all energies and takes its background, from rings about each pointing, as known; "
    "so its peak differs from the Li & Ma figure, which is the one to quote."
)
_WITH_OBSERVED_IMAGES = ("latent_observed.png", "gate.png")
_LATENT_CAPTIONS = {
    "latent_classes.png": "Principal components of the champion's latent vectors, by class and with its errors marked.",
    "latent_correlations.png": "How each component goes with the image parameters.",
    "latent_observed.png": "Observed images among simulated ones. If they lie apart, the simulations miss something.",
}


@dataclass(frozen=True)
class CameraReport:
    snapshot: Snapshot
    camera: str

    def detection(self) -> Section:
        title, results = "Theta-squared and sky map", self._results(DETECTION)
        totals = [(result, source) for result in results for source in result.summary.sources]
        if not totals:
            needs = "A detection needs observed runs with times, pointing and a source, and a champion with cuts."
            return Section(title, notes=[needs, *self._notes(IRFS, OBSERVATIONS, DETECTION)])
        simulated = any(source.from_our_simulator for _, source in totals)
        pictures = [
            self._picture(
                DETECTION, result, source.picture, f"{source.source}. {_DETECTION_CAPTION}", source.from_our_simulator
            )
            for result, source in totals
        ]
        by_cut = Table(
            "Signed Li & Ma significance with reflected OFF regions. The cuts share events, so they are not "
            "independent tests.",
            ["source", "cut / p.e.", "runs", "refined on", "live time / h", "ON", "OFF", "alpha", "excess", "sigma"],
            [
                [
                    s.source,
                    s.intensity_cut,
                    s.n_runs,
                    s.n_refined_runs,
                    s.live_time_s / 3600,
                    s.n_on,
                    s.n_off,
                    s.alpha,
                    s.excess,
                    s.significance,
                ]
                for _, s in totals
            ],
            simulated,
        )
        blocks: list[Table | Picture] = [*pictures, by_cut, self._run_table(totals[0][0], simulated)]
        return Section(title, blocks, self._notes(OBSERVATIONS, DETECTION, DL3))

    def sensitivity(self) -> Section:
        captions = {
            "sensitivity.png": "The faintest flux that gives 5 sigma, 10 events and 5% of the background in each bin, "
            "against protons, helium and electrons. Error bars come from the size of the simulations; open "
            f"points rest on fewer than {FEW_PROTONS} protons, and bins with none are left out.",
            "response.png": "Cuts chosen on validation gammas, and the response measured on test gammas.",
        }
        pictures = self._pictures(IRFS, captions)
        notes = self._notes(IRFS) or ([] if pictures else ["Response functions need a champion."])
        return Section("Sensitivity and response", pictures, notes)

    def cut_flow(self) -> Section:
        rows = []
        for result in self._results(IRFS):
            rows += [[name, result.cut, *n] for name, n in result.summary.cut_flow.items() if n[0]]
            if detected := self.snapshot.result(DETECTION, result.cut, self.camera):
                for source in detected.summary.sources:
                    counts = source.n_images, source.n_gamma_like, source.n_on
                    rows.append([f"runs on {source.source}", result.cut, *counts])
        table = Table(
            "Images left after each cut. Test events are simulated, and not weighted to a spectrum.",
            ["sample", "cut / p.e.", "above the cut", "after gammaness", "after theta"],
            rows,
        )
        return Section("Cut flow", [self._file_table(), *([table] if rows else [])])

    def comparison(self) -> Section:
        models = [
            model
            for model in model_rows(self.snapshot)
            if model["camera"] == self.camera
            and model["intensity_cut"] in self.snapshot.settings.cuts
            and (model["is_champion"] or (model["is_latest"] and model["kind"] != "refined"))
        ]
        if not models:
            return Section("Baselines against the network", notes=["No model has been trained."])
        figures = {(name, metric): with_error(*figure) for name, metric, *figure in self._rows(HEADLINE_QUERY)}
        metrics = [name for name in HEADLINES if any((model["model_id"], name) in figures for model in models)]
        table = Table(
            "On test events, with errors from redrawing showers.",
            ["model", "cut / p.e.", *(HEADLINES[name].title for name in metrics)],
            [
                [model["model_id"] + " (champion)" * model["is_champion"], model["intensity_cut"]]
                + [figures.get((model["model_id"], name)) for name in metrics]
                for model in sorted(models, key=lambda model: (model["intensity_cut"], model["kind"] == "baseline"))
            ],
            simulated=True,
        )
        pictures = self._pictures(EVALUATION, _PERFORMANCE_CAPTIONS)
        return Section("Baselines against the network", [table, *pictures])

    def refinement(self) -> Section:
        decisions = [decision for decision in self.snapshot.ledger.decisions if decision.camera == self.camera]
        models = self.snapshot.registry.models
        table = Table(
            f"Decisions about the champion, newest first{_out_of(len(decisions))}.",
            ["time (UTC)", "action", "model", "runs refined on", "reason"],
            [
                [
                    d.decided_at[:16].replace("T", " "),
                    d.action,
                    d.model_id,
                    len(self.snapshot.registry.refined_on(models[d.model_id])),
                    d.reason,
                ]
                for d in decisions[::-1][:_MOST_ROWS]
            ],
        )
        is_refined = any(models[decision.model_id].kind == "refined" for decision in decisions)
        notes = [] if is_refined else ["No model has been refined on observed runs yet."]
        gate = {"gate.png": "The latest round's checks of the refined network against the champion of its time."}
        return Section(
            "Refinement history", [table, *self._pictures(REFINED_CHAMPION, gate)] if decisions else [], notes
        )

    def latent_space(self) -> Section:
        pictures = self._pictures(LATENT_SPACE, _LATENT_CAPTIONS)
        notes = self._notes(LATENT_SPACE) or ([] if pictures else ["The latent space needs a champion."])
        return Section("Latent space", pictures, notes)

    def _file_table(self) -> Table:
        totals: dict[str, Counter[str]] = defaultdict(Counter)
        for share in self.snapshot.shares(self.camera).values():
            for kind, counts in share.cut_flows.items():
                totals[kind].update(counts)
        drops = {
            f"dropped: {outcome.name.lower().replace('_', ' ')}": outcome.count_column
            for outcome in Outcome
            if outcome != Outcome.KEPT and any(counts[outcome.count_column] for counts in totals.values())
        }
        columns = {"files": "n_files", "showers thrown": "n_thrown", "images read": "n_read", **drops, "kept": "n_kept"}
        return Table(
            "Up to the cleaning. A file with several cameras counts with all of its images.",
            ["sample", *columns],
            [[kind, *(counts[name] or None for name in columns.values())] for kind, counts in sorted(totals.items())],
        )

    def _run_table(self, result: Result[Detected], simulated: bool) -> Table:
        query = f"""SELECT source, obs_id, start_time, used_in_refinement, zenith, live_time, n_on, n_off, excess,
            significance, cumulative_significance FROM source_detection WHERE camera = ? AND intensity_cut = ?
            ORDER BY start_time DESC, tel_id DESC LIMIT {_MOST_ROWS}"""
        runs, n_runs = self._rows(query, self.camera, result.cut), sum(s.n_runs for s in result.summary.sources)
        return Table(
            f"Above {result.cut} p.e., run by run{_out_of(n_runs)}. The model has seen, without labels, the runs "
            "that it was refined on.",
            [
                *("source", "run", "start (UTC)", "refined on", "zenith / deg", "live time / s"),
                *("ON", "OFF", "excess", "sigma", "cumulative sigma"),
            ],
            [
                [source, str(obs_id), f"{datetime.fromtimestamp(start_s, UTC):%Y-%m-%d %H:%M}", *figures]
                for source, obs_id, start_s, *figures in reversed(runs)
            ],
            simulated,
        )

    def _rows(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        with run_query(catalog_of(self.snapshot.layout), query, list(parameters)) as answer:
            return answer.fetchall()

    def _results[S: Summary](self, step: Step[S, Any]) -> list[Result[S]]:
        found = (self.snapshot.result(step, cut, self.camera) for cut in self.snapshot.settings.cuts)
        return [result for result in found if result]

    def _notes(self, *steps: Step[Any, Any]) -> list[str]:
        found = step_notes(self.snapshot, steps)
        return [f"Above {cuts} p.e.: {note}." for camera, cuts, note in found if camera == self.camera]

    def _pictures(self, step: Step[Any, Any], captions: dict[str, str]) -> list[Picture]:
        has_real_runs = any(share.has_real_runs for share in self.snapshot.shares(self.camera).values())
        return [
            self._picture(step, result, name, caption, not (has_real_runs and name in _WITH_OBSERVED_IMAGES))
            for result in self._results(step)
            for name, caption in captions.items()
            if name in result.files
        ]

    def _picture(self, step: Step[Any, Any], result: Result[Any], name: str, caption: str, simulated: bool) -> Picture:
        is_first = result.cut == self._results(step)[0].cut
        png = (self.snapshot.folder_of(result) / name).read_bytes()
        fold = "" if is_first else f"Above {result.cut} p.e."
        return Picture(f"{self.camera} above {result.cut} p.e. {caption}", png, simulated, fold)


def _out_of(n_rows: int) -> str:
    return f" (the latest {_MOST_ROWS} of {n_rows})" if n_rows > _MOST_ROWS else ""
