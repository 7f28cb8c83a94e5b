"""What goes in the report, from the store."""

from datetime import UTC, datetime

from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.report.examples import example_events
from iact_assets.pipeline.report.notes import notes
from iact_assets.pipeline.report.sections import CameraReport
from iact_assets.pipeline.steps.source_detection import detection_sentence, detections
from iact_assets.reports.page import Chapter, Section, render_page

_OUR_SIMULATOR = (
    "Some or all of these data come from iact simulate, a simplified model of showers and telescopes. "
    "What is measured on them describes that model, not a real instrument."
)


def report_page(snapshot: Snapshot) -> str:
    chapters = [_camera_chapter(snapshot, camera) for camera in snapshot.cameras]
    unusable = [record.path for record in snapshot.ledger.files.values() if record.refusal and not record.withdrawn]
    remarks = [f"Files refused: {len(unusable)}, of which the first is {unusable[0]}."] if unusable else []
    if remarks := remarks + notes(snapshot) + ([] if chapters else ["No image survived cleaning."]):
        chapters.append(Chapter("Notes", [Section("What was left out, or calls for care", notes=remarks)]))
    is_ours = any(file.info["from_our_simulator"] for file in snapshot.files.values())
    subtitle = f"Made by iact-assets on {datetime.now(UTC):%d %B %Y, %H:%M} UTC"
    return render_page(
        f"Analysis report: {snapshot.layout.root.name}", subtitle, chapters, _OUR_SIMULATOR if is_ours else None
    )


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
