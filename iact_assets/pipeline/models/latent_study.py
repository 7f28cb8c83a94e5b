"""From a network and samples of images to the latent_* views and their figures."""

from pathlib import Path
from typing import Any

import numpy as np

from iact_assets.learning import latent
from iact_assets.learning.model import Model
from iact_assets.reports.figures import png_bytes
from iact_assets.reports.latent_figures import classes_figure, correlations_figure, observed_figure
from iact_assets.science.arrays import Columns, FloatArray, take_rows
from iact_assets.science.columns import GAMMA, PARAMETER_COLUMNS, PROTON
from iact_assets.science.images import ImageSet
from iact_assets.science.labels import label_masks
from iact_assets.store.tables import write_view_rows

Keys = dict[str, Any]
"""The columns that name the model."""


def study_latent_space(
    model: Model, simulated: ImageSet, observed: ImageSet | None, keys: Keys, folder: Path
) -> dict[str, Any]:
    """Fills the folder, and returns the main figures by label."""
    vectors = model.latent(simulated)
    if (components := latent.principal_components(vectors)) is None:
        return {"components": f"none: that needs {latent.MIN_IMAGES} test images that the network tells apart"}
    points, primary = components.project(vectors), simulated.columns["true_shower_primary_id"]
    sample = np.select([primary == GAMMA, primary >= PROTON], ["gamma", "hadron"], "other")
    is_judged = label_masks(simulated.columns)["gammaness"] & ("gammaness" in model.tasks)
    is_wrong = is_judged & ((model.predict(simulated).get("gammaness", 0) >= 0.5) != (primary == GAMMA))
    figures = {"classes": classes_figure(points, sample, is_wrong, components.variance_share)}
    rows = _point_rows(keys, simulated.columns, points, sample, np.ma.array(is_wrong, mask=~is_judged))

    parameters = {name: simulated.columns[name] for name in PARAMETER_COLUMNS}
    correlations = [keys | found._asdict() for found in latent.correlations(components, vectors, parameters)]
    write_view_rows(folder, "latent_correlations", correlations)
    shown: dict[str, Any] = {
        "components": len(components.axes),
        "variance explained": round(float(components.variance_share.sum()), 3),
    }
    if first := [row for row in correlations if row["component"] == 1]:
        figures["correlations"] = correlations_figure(correlations)
        strongest = sorted(first, key=lambda row: -abs(row["spearman"]))[:3]
        shown["first component follows"] = ", ".join(f"{row['parameter']} {row['spearman']:+.2f}" for row in strongest)

    if observed is not None:
        seen = model.latent(observed)
        names, unjudged = np.full(len(seen), "observed"), np.full(len(seen), None)
        rows += _point_rows(keys, observed.columns, components.project(seen), names, unjudged)
        # Nearly all observed showers are hadrons.
        like = sample == "hadron" if (sample == "hadron").any() else np.ones(len(sample), bool)
        columns = take_rows(simulated.columns, like)
        ours, theirs = latent.matched_in_intensity(columns["hillas_intensity"], observed.columns["hillas_intensity"])
        pair = vectors[like][ours], seen[theirs]
        showers = np.concatenate([columns["shower_uid"][ours], observed.columns["shower_uid"][theirs]])
        if separability := latent.separability(*pair, showers):
            against = "hadrons" if (sample == "hadron").any() else "gammas"
            write_view_rows(folder, "latent_separability", [keys | separability._asdict() | {"simulated": against}])
            auc = f"{separability.auc:.3f} +- {separability.uncertainty:.3f}"
            shown[f"AUC, simulated {against} against observed (0.5 is alike)"] = auc
            title = f"Simulated {against} against observed: AUC {auc}"
            projected = [components.project(side) for side in pair]
            figures["observed"] = observed_figure(projected[0], projected[1], components.variance_share, title)
    write_view_rows(folder, "latent_space", rows)
    for name, figure in figures.items():
        (folder / f"latent_{name}.png").write_bytes(png_bytes(figure))
    return shown


def _point_rows(
    keys: Keys, columns: Columns, points: FloatArray, sample: np.ndarray, is_misclassified: np.ndarray
) -> list[dict[str, Any]]:
    names = ("image_uid", "sample", "is_misclassified", "components")
    values = (array.tolist() for array in (columns["image_uid"], sample, is_misclassified, points))
    return [keys | dict(zip(names, row, strict=True)) for row in zip(*values, strict=True)]
