"""The report's example events."""

from functools import partial
from pathlib import Path

import numpy as np

from iact_assets.pipeline.engine.snapshot import FilePart, Snapshot
from iact_assets.pipeline.ingest.images import image_sets
from iact_assets.pipeline.models.stored_predictions import SCORES, scored_chunks
from iact_assets.pipeline.sources.bundles import scored_parts
from iact_assets.reports.event_figures import draw_camera, draw_hillas_ellipse
from iact_assets.reports.figures import new_figure, png_bytes
from iact_assets.reports.page import Picture, Section
from iact_assets.reports.source_figures import DPI
from iact_assets.science.columns import GAMMA, PROTON, TRAIN
from iact_assets.science.images import ImageSet
from iact_assets.science.labels import is_observed
from iact_assets.store.objects import Summary, fingerprint, make_object

_PICTURE = "examples.png"
_BRIGHTNESS_QUANTILES = (0.5, 0.8, 0.95)


def example_events(snapshot: Snapshot, camera: str) -> Section:
    """From the first file of each kind, by brightness alone, so that the model's successes are not favoured."""
    firsts: dict[str, FilePart] = {}
    for found in snapshot.parts_of(camera):
        if found.part.has_images:
            primary = max(primary for _, primary, *_ in found.file.spans)
            kind = "gamma" if primary == GAMMA else "hadron" if primary >= PROTON else "shower"
            firsts.setdefault("observed" if found.part.brightest_observed_pe >= 0 else kind, found)
    cut = snapshot.settings.cuts[0]
    champion = snapshot.registry.champion(camera, cut)
    scored = scored_parts(snapshot, champion, list(firsts.values())) if champion else []
    # Drawing takes most of the report's time, and the examples seldom change.
    name = f"examples-{fingerprint({kind: f.key for kind, f in firsts.items()}, cut, [s.inputs for s in scored])}"
    if not make_object(snapshot.layout, name, partial(_draw, snapshot, firsts))["is_drawn"]:
        return Section("Example events", notes=["The files hold no images above the lowest cut."])
    caption = (
        "Cleaned images at the 50%, 80% and 95% quantiles of intensity, none of them labelled training images, with "
        "their Hillas ellipses. Crosses mark the true direction (black) and the champion's (red)."
    )
    simulated = "observed" not in firsts or firsts["observed"].file.info["from_our_simulator"]
    png = (snapshot.layout.objects / name / _PICTURE).read_bytes()
    return Section("Example events", [Picture(caption, png, simulated)])


def _draw(snapshot: Snapshot, firsts: dict[str, FilePart], folder: Path) -> Summary:
    examples = [
        (kind, found, images)
        for kind, found in sorted(firsts.items())
        if (images := _typical_images(snapshot, found)) is not None
    ]
    if not examples:
        return {"is_drawn": False}
    n_columns = len(_BRIGHTNESS_QUANTILES)
    figure, panels = new_figure(n_columns, len(examples), panel_inches=(4.0, 3.4))
    for number, (kind, found, images) in enumerate(examples):
        charge_pe, scores = images.images.dense_charge(images.camera.n_pixels), _scores(snapshot, found, images)
        for row, axes in enumerate(panels[number * n_columns :][:n_columns]):
            event = {name: float(values[row]) for name, values in images.columns.items()} | scores[row]
            draw_camera(axes, images.camera, np.where(charge_pe[row] > 0, charge_pe[row], np.nan), _title(kind, event))
            draw_hillas_ellipse(axes, event)
            for origin, marker in (("true", "k+"), ("reco", "rx")):
                place = (event.get(f"{origin}_fov_{axis}", np.nan) for axis in ("lon", "lat"))
                axes.plot(*place, marker, scalex=False, scaley=False)
    (folder / _PICTURE).write_bytes(png_bytes(figure, DPI))
    return {"is_drawn": True}


def _typical_images(snapshot: Snapshot, found: FilePart) -> ImageSet | None:
    for images in image_sets(snapshot, found, cut=snapshot.settings.cuts[0]):
        rows = np.flatnonzero((images.columns["split"] != TRAIN) | is_observed(images.columns))
        if len(rows):
            rows = rows[np.argsort(images.columns["hillas_intensity"][rows])]
            return images.take(rows[(np.array(_BRIGHTNESS_QUANTILES) * len(rows)).astype(int)])
    return None


def _scores(snapshot: Snapshot, found: FilePart, images: ImageSet) -> list[dict[str, float]]:
    champion = snapshot.registry.champion(found.part.camera, snapshot.settings.cuts[0])
    uids, by_uid = images.columns["image_uid"], {}
    for scored in scored_parts(snapshot, champion, [found]) if champion else ():
        for chunk in scored_chunks(snapshot, scored, []):
            for row in np.flatnonzero(np.isin(chunk["image_uid"], uids)):
                by_uid[chunk["image_uid"][row]] = {name: float(chunk[name][row]) for name in SCORES}
            if by_uid:
                break
    return [by_uid.get(uid, {}) for uid in uids]


def _title(kind: str, event: dict[str, float]) -> str:
    def known(*texts: tuple[str, str]) -> list[str]:
        return [text.format(event[name]) for name, text in texts if np.isfinite(event.get(name, np.nan))]

    facts = known(("true_energy", "{:.3g} TeV"), ("hillas_intensity", "{:.0f} p.e."))
    scores = known(("gammaness", "gammaness {:.2f}"), ("reco_energy", "reco {:.3g} TeV"))
    return "\n".join(", ".join(line) for line in ([kind, *facts], scores) if line)
