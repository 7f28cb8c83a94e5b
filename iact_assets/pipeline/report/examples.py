"""The report's example events."""

from functools import partial
from pathlib import Path

import numpy as np

from iact_assets.pipeline.engine.context import FilePart
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.ingest.images import image_sets
from iact_assets.pipeline.models.scored_parts import ScoredPart, scored_parts
from iact_assets.pipeline.models.stored_predictions import SCORES, with_predictions
from iact_assets.reports.event_figures import draw_camera, draw_hillas_ellipse
from iact_assets.reports.figures import new_figure, png_bytes
from iact_assets.reports.page import Picture, Section
from iact_assets.reports.source_figures import DPI
from iact_assets.science.columns import GAMMA, PROTON, TRAIN
from iact_assets.science.images import ImageSet
from iact_assets.science.labels import is_observed
from iact_assets.store.objects import fingerprint, make_object

_PICTURE = "examples.png"
_BRIGHTNESS_QUANTILES = (0.5, 0.8, 0.95)


def example_events(snapshot: Snapshot, camera: str) -> tuple[Section, str]:
    """From the first file of each kind, by brightness alone, so that the model's successes are not favoured.

    Also gives the object that keeps the picture.
    """
    firsts: dict[str, FilePart] = {}
    # The first shelf that holds each kind of file.
    shelves = {kind: n for n, share in reversed(snapshot.shares(camera).items()) for kind in share.cut_flows}.values()
    for shelf in map(snapshot.shelf, sorted(set(shelves))):
        order = {file_id: place for place, file_id in enumerate(shelf.records)}
        for found in sorted(shelf.parts_of(camera), key=lambda found: order[found.file_id]):
            if found.part.has_images:
                primary = max(primary for _, primary, *_ in found.file.spans)
                kind = "gamma" if primary == GAMMA else "hadron" if primary >= PROTON else "shower"
                firsts.setdefault("observed" if found.part.brightest_observed_pe >= 0 else kind, found)
    cut = snapshot.settings.cuts[0]
    scored = [part.inputs for found in firsts.values() for part in _scored(snapshot, found)]
    # Drawing takes most of the report's time, and the examples seldom change.
    name = f"examples-{fingerprint({kind: found.key for kind, found in firsts.items()}, cut, scored)}"
    if not make_object(snapshot.layout, name, bool, partial(_draw, snapshot, firsts)):
        return Section("Example events", notes=["The files hold no images above the lowest cut."]), name
    caption = (
        "Cleaned images at the 50%, 80% and 95% quantiles of intensity, none of them labelled training images, with "
        "their Hillas ellipses. Crosses mark the true direction (black) and the champion's (red)."
    )
    simulated = "observed" not in firsts or firsts["observed"].file.info.from_our_simulator
    png = (snapshot.layout.objects / name / _PICTURE).read_bytes()
    return Section("Example events", [Picture(caption, png, simulated)]), name


def _draw(snapshot: Snapshot, firsts: dict[str, FilePart], folder: Path) -> bool:
    examples = [
        (kind, found, images)
        for kind, found in sorted(firsts.items())
        if (images := _typical_images(snapshot, found)) is not None
    ]
    if not examples:
        return False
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
    return True


def _typical_images(snapshot: Snapshot, found: FilePart) -> ImageSet | None:
    for images in image_sets(snapshot, found, cut=snapshot.settings.cuts[0]):
        rows = np.flatnonzero((images.columns["split"] != TRAIN) | is_observed(images.columns))
        if len(rows):
            rows = rows[np.argsort(images.columns["hillas_intensity"][rows])]
            return images.take(rows[(np.array(_BRIGHTNESS_QUANTILES) * len(rows)).astype(int)])
    return None


def _scored(snapshot: Snapshot, found: FilePart) -> list[ScoredPart]:
    champion = snapshot.registry.champion(found.part.camera, snapshot.settings.cuts[0])
    parts = scored_parts(snapshot, champion, found.record.shelf) if champion else []
    return [scored for scored in parts if scored.found.inputs == found.inputs]


def _scores(snapshot: Snapshot, found: FilePart, images: ImageSet) -> list[dict[str, float]]:
    uids, by_uid = images.columns["image_uid"], {}
    for scored in _scored(snapshot, found):
        for chunk in with_predictions(snapshot, scored, []):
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
