"""One reproduction, from its images to its rows, tables and figures."""

import json
import shutil
import time
from collections.abc import Callable
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from iact_assets.learning.papers.bench import Bench, TooFewImagesError
from iact_assets.learning.papers.cta import reproduce_cta
from iact_assets.learning.papers.findings import Findings
from iact_assets.learning.papers.published import published_value
from iact_assets.learning.papers.settings import CtaSettings, PaperSettings, TaigaSettings
from iact_assets.learning.papers.taiga import reproduce_taiga
from iact_assets.learning.settings import TrainingSettings
from iact_assets.pipeline.engine.context import Context, FilePart
from iact_assets.pipeline.ingest.images import camera_of
from iact_assets.pipeline.papers.simulated_samples import papers_camera, simulated_images
from iact_assets.pipeline.papers.steps import Reproduced
from iact_assets.pipeline.papers.stored_samples import stored_images
from iact_assets.reports.figures import png_bytes
from iact_assets.reports.paper_figures import paper_figures
from iact_assets.reports.paper_tables import markdown, paper_tables
from iact_assets.science.camera import Camera
from iact_assets.science.images import PIXEL_ARRAYS
from iact_assets.store.layout import StoreError
from iact_assets.store.ledger import now
from iact_assets.store.tables import write_view_rows
from iact_assets.store.tensors import open_tensors, write_tensors


def run_reproduction(
    context: Context,
    settings: PaperSettings,
    parts: list[FilePart],
    name: str,
    say: Callable[[str], None],
    folder: Path,
) -> Reproduced:
    """On those parts, or with none on images simulated now. An interrupted run resumes its trainings."""
    started_s, started_cpu_s = time.monotonic(), time.process_time()
    camera = camera_of(context, parts[0].part.camera) if parts else papers_camera(settings)
    n_wanted = min(int(np.sum(settings.wanted)), sum(found.n_images for found in parts) or 2**62)
    _check_space(folder, n_wanted, camera)
    given, resume = context.settings.training, context.layout.resume_folder(name)
    training = TrainingSettings(
        seed=settings.seed, device=given.device, precision=given.precision, progress_bar=given.progress_bar
    )
    say(f"{'reading' if parts else 'simulating'} {n_wanted:,} {camera.name} images")
    with TemporaryDirectory(dir=folder) as scratch:
        write_tensors(Path(scratch), stored_images(context, parts, settings) if parts else simulated_images(settings))
        bench = Bench(open_tensors(Path(scratch), camera), training, resume, say)
        findings, n_images = _experiments(bench, settings), len(bench.images)
    shutil.rmtree(resume, ignore_errors=True)

    is_ours = not parts or any(found.file.info.from_our_simulator for found in parts)
    origin = (
        "this analysis's files" + ", some or all from our own simulator" * is_ours if parts else "our own simulator"
    )
    about = [f"{name}: {n_images:,} {camera.name} images from {origin}; size {settings.size:g} of the paper's."]
    if n_images < 0.9 * np.sum(settings.wanted):
        about.append(f"That size asks for {np.sum(settings.wanted):,} images, which is more than the files hold.")
    if isinstance(settings, CtaSettings):
        about.append(f"Width factor {settings.width_factor:g}; 1 is the paper's network.")
    about += [
        "Errors come from redrawing held-out showers; they leave out the scatter between trainings.",
        *findings.notes,
        f"It took {time.monotonic() - started_s:.0f} s, and {time.process_time() - started_cpu_s:.0f} s of CPU time.",
    ]
    keys = {
        "reproduction_id": name,
        "paper": settings.paper,
        "finished_at": datetime.fromisoformat(now()),
        "settings": json.dumps(asdict(settings)),
        "from_our_simulator": is_ours,
    }
    rows = [keys | row | {"paper_value": published_value(settings.paper, row)} for row in findings.rows]
    write_view_rows(folder, "reproductions", rows)
    for title, figure in paper_figures(rows, findings.points).items():
        (folder / f"{title}.png").write_bytes(png_bytes(figure))
    tables = paper_tables(settings.paper, rows)
    shown = {"about": "\n\n".join(about), **{table.title: markdown(table) for table in tables}}
    return Reproduced(about=about, tables=list(tables), shown=shown)


def _experiments(bench: Bench, settings: PaperSettings) -> Findings:
    try:
        if isinstance(settings, TaigaSettings):
            return reproduce_taiga(bench, settings)
        assert isinstance(settings, CtaSettings)
        return reproduce_cta(bench, settings)
    except TooFewImagesError as lack:
        raise StoreError(f"Too few images at size {settings.size:g}: {lack}.") from None


def _check_space(folder: Path, n_images: int, camera: Camera) -> None:
    needed = n_images * camera.n_pixels * sum(np.dtype(dtype).itemsize for dtype in PIXEL_ARRAYS.values())
    if needed > (free := shutil.disk_usage(folder).free):
        raise StoreError(
            f"{n_images:,} uncleaned images need {needed / 1e9:.1f} GB while the reproduction runs, and the "
            f"analysis's disk has {free / 1e9:.1f} GB free. Choose a smaller size."
        )
