"""The SQL views, with the type, unit and meaning of each column."""

from iact_assets.science.columns import (
    EVENT_COLUMNS,
    IDENTITY_COLUMNS,
    INDEPENDENT_ENERGY,
    PARAMETER_COLUMNS,
    SCORE_COLUMNS,
    Column,
)
from iact_assets.science.outcomes import OUTCOME_MEANINGS
from iact_assets.store.analysis_views import ANALYSIS_VIEWS
from iact_assets.store.paper_views import PAPER_VIEWS
from iact_assets.store.view_columns import CAMERA, CUT, FILE_ID, FILE_IDS, IMAGE_UID, MODEL_ID, View, count, text

VIEWS = {
    "files": View(
        "One row per input file",
        {
            **FILE_ID,
            "path": text("Where the file is"),
            "status": text("ok, pending, refused, failed or withdrawn"),
            "error": text("Why it was refused, or failed"),
            "role": text("train or test, if `iact run --role` gave it one"),
            "format": text("File format, recognised by content"),
            "cameras": Column("string[]", "", "Telescope types in the file"),
            "effective_focal_lengths": Column("float64[]", "m", "Used for angles, in the order of cameras"),
            "from_our_simulator": Column("bool", "", "Written by iact simulate"),
            "n_thrown": count("Simulated showers, triggered or not, counting each reuse"),
            "n_read": count("Images in the file: the kept and the dropped"),
            **{outcome.count_column: count(meaning) for outcome, meaning in OUTCOME_MEANINGS.items()},
            "n_interpolated": count("Images in which dead or NaN pixels were filled in from their neighbours"),
            "notes": text("Fallbacks taken and oddities found"),
        },
    ),
    "hillas_features": View(
        "One row per image that survived cleaning",
        {**IDENTITY_COLUMNS, **FILE_ID, **CAMERA, **EVENT_COLUMNS, **PARAMETER_COLUMNS},
    ),
    "cleaned_events": View(
        "The pixels of each image that survived cleaning",
        {
            **IMAGE_UID,
            **FILE_IDS,
            "pixel_id": Column("uint16[]", "", "Pixels in the cleaning mask, numbered from 0 in the file's order"),
            "charge_pe": Column("float32[]", "p.e.", "Charge of each of those pixels"),
            "peak_time_ns": Column("float32[]", "ns", "Peak time of each of those pixels"),
        },
    ),
    "run_quality": View(
        "One row per observed file and telescope type",
        {
            **FILE_ID,
            **CAMERA,
            "is_good": Column("bool", "", "False keeps the run out of refinement"),
            "faults": text("Why it is not good"),
            "flags": text("How its zenith or sky brightness differs from the training simulations"),
            "rate_hz": Column("float64", "Hz", "Shower triggers per second and telescope"),
            "pedestal_noise_pe": Column("float64", "p.e.", "Standard deviation of pixels without shower light"),
            "n_dead_pixels": count("Pixels that give no usable charge"),
            "zenith_deg": Column("float64", "deg", "Mean zenith angle of the pointing"),
            "intensity_spectrum": Column("int64[]", "", "Images in 5 bins per decade, from 10 to 100,000 p.e."),
            "distance_from_simulations": Column(
                "float64", "", "Largest Kolmogorov distance, in width or length, from the simulated hadrons"
            ),
        },
    ),
    "models": View(
        "One row per model ever trained",
        {
            **MODEL_ID,
            "kind": text("supervised, refined or baseline"),
            "architecture": text("The network or tree ensemble"),
            **CAMERA,
            **CUT,
            "is_champion": Column("bool", "", "Makes the predictions for its camera and cut"),
            "is_pinned": Column("bool", "", "No challenger replaces it"),
            "is_latest": Column("bool", "", "The newest of its kind for its camera and cut"),
            "parent_id": text("The model that it was refined from"),
            "tasks": Column("string[]", "", "Which of gammaness, energy and direction it learnt"),
            "n_train": count("Labelled training images"),
            "data_fingerprint": text("Hash of the labelled images"),
            "refined_on": Column("string[]", "", "The file_id of each observed run that it learnt from"),
            "from_our_simulator": Column("bool", "", "Some of its training files came from iact simulate"),
            "settings": text("Training settings, as JSON"),
            "cleaning": text("Cleaning settings, as JSON"),
            "seed": count("Random seed"),
            "code_version": text("Release and source hash of iact-assets"),
            "created_at": Column("timestamp", "UTC", "When training ended"),
            "path": text("Its folder"),
        },
    ),
    "promotions": View(
        "One row per decision about a champion",
        {
            "decided_at": Column("timestamp", "UTC", "When"),
            **CAMERA,
            **CUT,
            "action": text("promote, refuse, rollback, pin or unpin"),
            **MODEL_ID,
            "by_user": Column("bool", "", "Made with iact models, not by the gate"),
            "reason": text("Why"),
        },
    ),
    "evaluation": View(
        "One row per model, split, metric and bin",
        {
            **MODEL_ID,
            **CAMERA,
            **CUT,
            "split": text("validation or test"),
            "metric": text("What was measured; a name that has a unit ends in it"),
            "value": Column("float64", "", "The figure"),
            "uncertainty": Column("float64", "", "Its standard error, from redrawing showers; binomial for curves"),
            "n_events": count("Images it was measured on"),
            "binned_by": text("The column that the bin is in; NULL for the figure over all images"),
            "bin_low": Column("float64", "that of binned_by", "Lower edge, included"),
            "bin_high": Column("float64", "that of binned_by", "Upper edge"),
        },
    ),
    "predictions": View(
        "One row per image and champion",
        {
            **IMAGE_UID,
            **FILE_IDS,
            **CAMERA,
            **MODEL_ID,
            **CUT,
            **SCORE_COLUMNS,
            INDEPENDENT_ENERGY: Column("float32", "TeV", "For counts and DL3, where reco_energy assumes a source"),
            "reco_alt": Column("float64", "deg", "Altitude of the reconstructed direction"),
            "reco_az": Column("float64", "deg", "Azimuth of the reconstructed direction"),
            "reco_ra": Column("float64", "deg", "Right ascension (ICRS) of the reconstructed direction"),
            "reco_dec": Column("float64", "deg", "Declination (ICRS) of the reconstructed direction"),
        },
    ),
    **PAPER_VIEWS,
    "pseudo_labels": View(
        "One row per observed image, cut and round of refinement in which it got a label",
        {
            **IMAGE_UID,
            **CAMERA,
            **CUT,
            "round": count("Number of the round for this camera and cut, from 1"),
            "pseudo_label": Column("int32", "", "The model's label: 0 gamma, 101 hadron"),
            "confidence": Column("float32", "", "Probability that the label is right"),
            "model_id": text("The teacher, which gave the label"),
        },
    ),
    **ANALYSIS_VIEWS,
}
