"""predictions: each champion's scores for every image above its cut, file by file."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from iact_assets.pipeline.engine.snapshot import FilePart, Snapshot
from iact_assets.pipeline.engine.step import Step, Task
from iact_assets.store.objects import Summary
from iact_assets.store.records import ModelRecord, Result

if TYPE_CHECKING:
    from iact_assets.learning.model import Model

_GAMMANESS_BINS = 20


def plan(snapshot: Snapshot, cut: int) -> list[Task]:
    tasks = []
    for champion in snapshot.registry.champions(cut):
        load = cache(partial(_load, snapshot.folder_of(champion)))
        for found in snapshot.parts_of(champion.camera):
            brightest_pe = max(found.part.brightest_labelled_pe, found.part.brightest_observed_pe)
            if found.part.has_images and brightest_pe >= cut and champion.suits(found.part):
                make = partial(_make, snapshot, champion, load, found)
                tasks.append(Task(scope_of(found), (champion.model_id, found.key), make, found.key))
    return tasks


def scope_of(found: FilePart) -> str:
    """The key of the part's predictions in `snapshot.results("predictions", cut)`."""
    return f"{found.part.camera}/{found.file_id}/{found.part.number}"


def _load(folder: Path) -> Model:
    from iact_assets.learning.model import load_model

    return load_model(folder)


def _make(
    snapshot: Snapshot, champion: ModelRecord, load: Callable[[], Model], found: FilePart, folder: Path
) -> Summary:
    import numpy as np

    from iact_assets.pipeline.ingest.images import image_sets
    from iact_assets.pipeline.models.evaluation_rows import prediction_columns
    from iact_assets.science.file_facts import Site
    from iact_assets.store.tables import write_view_columns

    site = Site(**found.file.info["site"]) if found.file.info["site"] else None
    counts = np.zeros(_GAMMANESS_BINS, np.int64)

    def batches() -> Iterator[dict[str, Any]]:
        for images in image_sets(snapshot, found, load().halo_rings, champion.intensity_cut):
            columns = prediction_columns(load(), champion, images, found.file_id, site)
            counts[:] += np.histogram(columns.get("gammaness", ()), _GAMMANESS_BINS, (0, 1))[0]
            yield columns

    n_images = write_view_columns(folder, "predictions", batches())
    return {
        "model_id": champion.model_id,
        "n_images": n_images,
        "is_observed": found.part.brightest_labelled_pe < 0,
        "gammaness": counts.tolist(),
    }


def overview(results: list[Result]) -> dict[str, object]:
    """Totals, since there is a result for every file."""
    import numpy as np

    from iact_assets.reports.figures import png_bytes
    from iact_assets.reports.model_figures import gammaness_figure

    histograms: dict[str, Any] = {}
    for result in results:
        name = f"{result.scope.partition('/')[0]}, {'observed' if result.summary['is_observed'] else 'simulated'}"
        histograms[name] = histograms.get(name, 0) + np.array(result.summary["gammaness"])
    histograms = {name: counts for name, counts in histograms.items() if counts.any()}
    return {
        "models": ", ".join(sorted({result.summary["model_id"] for result in results})),
        "dagster/row_count": sum(result.summary["n_images"] for result in results),
        **({"gammaness": png_bytes(gammaness_figure(histograms))} if histograms else {}),
    }


STEP = Step(
    "predictions",
    "analysis",
    "The champion's gammaness, energy and direction for every image above the cut, simulated or observed.",
    after=("champion",),
    plan=plan,
    needs="a champion, and images above the cut",
    views=("predictions",),
    overview=overview,
)
