"""What goes in the report, from the store."""

from dataclasses import dataclass
from datetime import UTC, datetime

from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.report.examples import example_events
from iact_assets.pipeline.report.notes import notes
from iact_assets.pipeline.report.sections import CameraReport
from iact_assets.pipeline.sources.steps import detections
from iact_assets.reports.page import Chapter, Section, render_page

_OUR_SIMULATOR = (
    "Some or all of these data come from iact simulate, a simplified model of showers and telescopes. "
    "What is measured on them describes that model, not a real instrument."
)


@dataclass(frozen=True)
class ReportContents:
    title: str
    chapters: list[Chapter]
    is_ours: bool
    objects: list[str]
    """They keep pictures for the next report."""

    def render(self) -> str:
        subtitle = f"Made by iact-assets on {datetime.now(UTC):%d %B %Y, %H:%M} UTC"
        return render_page(self.title, subtitle, self.chapters, _OUR_SIMULATOR if self.is_ours else None)


def report_contents(snapshot: Snapshot) -> ReportContents:
    examples = {camera: example_events(snapshot, camera) for camera in snapshot.cameras}
    chapters, remarks = [_camera_chapter(snapshot, camera, shown) for camera, (shown, _) in examples.items()], []
    if n_refused := sum(index.statuses.get("refused", 0) for index in snapshot.indexes):
        first = next(record.path for record, status, _ in snapshot.problem_files() if status == "refused")
        remarks.append(f"Files refused: {n_refused}, of which the first is {first}.")
    if remarks := remarks + notes(snapshot) + ([] if chapters else ["No image survived cleaning."]):
        chapters.append(Chapter("Notes", [Section("What was left out, or calls for care", notes=remarks)]))
    is_ours = any(index.from_our_simulator for index in snapshot.indexes)
    return ReportContents(
        f"Analysis report: {snapshot.layout.root.name}", chapters, is_ours, [name for _, name in examples.values()]
    )


def _camera_chapter(snapshot: Snapshot, camera: str, examples: Section) -> Chapter:
    report = CameraReport(snapshot, camera)
    sections = [
        report.detection(),
        report.sensitivity(),
        report.cut_flow(),
        examples,
        report.comparison(),
        report.refinement(),
        report.latent_space(),
    ]
    # The lowest cut's, whatever the others give: picking the best of several would overstate the significance.
    own = [totals for totals in detections(snapshot) if totals.camera == camera]
    headlines = [f"{totals}." for totals in own if totals.intensity_cut == own[0].intensity_cut]
    return Chapter(camera, sections, headlines)
