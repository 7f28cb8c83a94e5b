"""The views of the latent space and of the papers' reproductions."""

from iact_assets.science.columns import Column
from iact_assets.store.view_columns import CAMERA, CUT, IMAGE_UID, MODEL_ID, View, count, text

_MODEL = {**MODEL_ID, **CAMERA, **CUT}

PAPER_VIEWS = {
    "latent_space": View(
        "One row per network and sampled image: simulated test images, and the first observed ones",
        {
            **IMAGE_UID,
            **_MODEL,
            "sample": text("gamma, hadron or other if simulated, else observed"),
            "is_misclassified": Column("bool", "", "On the wrong side of gammaness 0.5; NULL with no class to judge"),
            "components": Column("float32[]", "", "Principal components, as many as explain 70% of the variance"),
        },
    ),
    "latent_correlations": View(
        "One row per network, principal component and image parameter, on simulated test images",
        {
            **_MODEL,
            "component": Column("int32", "", "Counted from 1; its sign means nothing"),
            "explained_variance": Column("float64", "", "The component's share of the latent vectors' variance"),
            "parameter": text("A column of hillas_features"),
            "pearson": Column("float64", "", "Linear correlation"),
            "spearman": Column("float64", "", "Rank correlation"),
            "n_events": count("Images it was measured on"),
        },
    ),
    "latent_separability": View(
        "One row per network: how well its latent vectors tell observed images from simulated ones",
        {
            **_MODEL,
            "simulated": text("What the observed images are compared with: hadrons, or gammas if there are none"),
            "auc": Column("float64", "", "Of a linear classifier, on showers it has not seen; 0.5 is alike"),
            "uncertainty": Column("float64", "", "Its standard error, from redrawing showers"),
            "n_events": count("Test images of both kinds, matched in intensity"),
        },
    ),
    "reproductions": View(
        "One row per run of iact reproduce, model, metric and bin",
        {
            "reproduction_id": text("Key of the run"),
            "paper": text("taiga or cta"),
            "finished_at": Column("timestamp", "UTC", "When it ended"),
            "settings": text("Its options, as JSON"),
            "from_our_simulator": Column("bool", "", "Some or all of its images came from our simulator"),
            "experiment": text("The part of the paper"),
            "model": text("The network or method; `a - b` is a difference on the same images"),
            "split": text("validation or test"),
            "metric": text("What was measured; a name that has a unit ends in it"),
            "value": Column("float64", "", "The figure"),
            "uncertainty": Column("float64", "", "Its standard error, from redrawing showers, for this one training"),
            "n_events": count("Images it was measured on"),
            "binned_by": text("What the bin is in; NULL for the figure over all images"),
            "bin_low": Column("float64", "that of binned_by", "Lower edge, included, or the one value"),
            "bin_high": Column("float64", "that of binned_by", "Upper edge"),
            "paper_value": Column("float64", "", "The paper's figure, on its own data"),
        },
    ),
}
