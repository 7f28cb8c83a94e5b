"""What goes in the report, from the store."""

from collections import Counter, defaultdict
from datetime import UTC, datetime

from iact_assets.pipeline.notes import notes
from iact_assets.pipeline.report_examples import example_events
from iact_assets.pipeline.report_sections import CameraReport
from iact_assets.pipeline.snapshot import Snapshot
from iact_assets.pipeline.steps.source_detection import detection_sentence, detections
from iact_assets.reports.page import Chapter, Section, Table, render_page
from iact_assets.science.columns import GAMMA, PROTON
from iact_assets.science.outcomes import Outcome
from iact_assets.store.records import Ingested

_OUR_SIMULATOR = (
    "Some or all of these data come from iact simulate, a simplified model of showers and telescopes. "
    "What is measured on them describes that model, not a real instrument."
)


def report_page(snapshot: Snapshot) -> str:
    chapters = [_camera_chapter(snapshot, camera) for camera in snapshot.cameras]
    chapters.append(Chapter("Input files", [Section("Files and images", [_file_table(snapshot)], notes(snapshot))]))
    is_ours = any(file.info["from_our_simulator"] for file in snapshot.files.values())
    subtitle = f"Made by iact-assets on {datetime.now(UTC):%d %B %Y, %H:%M} UTC"
    return render_page(f"Analysis {snapshot.layout.root.name}", subtitle, chapters, _OUR_SIMULATOR if is_ours else None)


def _camera_chapter(snapshot: Snapshot, camera: str) -> Chapter:
    report = CameraReport(snapshot, camera)
    sections = [
        report.detection(),
        report.sensitivity(),
        report.cut_flow(),
        example_events(snapshot, camera),
        report.comparison(),
        report.refinement(),
        report.latent_space(),
    ]
    # The lowest cut's, whatever the others give: picking the best of several would overstate the significance.
    own = [totals for totals in detections(snapshot) if totals["camera"] == camera]
    headlines = [
        f"{detection_sentence(totals)}." for totals in own if totals["intensity_cut"] == own[0]["intensity_cut"]
    ]
    return Chapter(camera, sections, headlines)


def _file_table(snapshot: Snapshot) -> Table:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for file_id, file in snapshot.files.items():
        thrown = sum(production["n_thrown"] for production in file.info["productions"])
        totals[_kind_of(file)].update(snapshot.counts_of(file_id), n_files=1, n_thrown=thrown)
    drops = [drop for drop in Outcome if drop != Outcome.KEPT and any(t[drop.count_column] for t in totals.values())]
    return Table(
        "Images read, dropped by reason, and kept, for all cameras.",
        ["sample", "files", "showers thrown", "images read", *(f"dropped: {d.name.lower()}" for d in drops), "kept"],
        [
            [kind, n["n_files"], n["n_thrown"] or None, n["n_read"], *(n[d.count_column] for d in drops), n["n_kept"]]
            for kind, n in sorted(totals.items())
        ],
    )


def _kind_of(file: Ingested) -> str:
    primaries = {primary for _, primary, *_ in file.spans}
    if any(part.brightest_observed_pe >= 0 for part in file.parts):
        return "simulated observations" if file.info["from_our_simulator"] else "observations"
    if primaries == {GAMMA}:
        return "simulated gammas"
    return "simulated hadrons" if primaries and min(primaries) >= PROTON else "other"
