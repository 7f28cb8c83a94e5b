"""Every per-image column, declared once with its type, unit and meaning."""

from typing import NamedTuple

GAMMA = 0
ELECTRON = 1
PROTON = 101
HELIUM = 402
UNKNOWN = -1
"""Stands for a missing value in integer arrays, as NaN does in float ones. Both are NULL in SQL."""
SPLITS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)


class Column(NamedTuple):
    dtype: str
    unit: str
    meaning: str


IDENTITY_COLUMNS = {
    "image_uid": Column("int64", "", "Key of the image, the same in every file that holds it"),
    "event_uid": Column("int64", "", "Key shared by all telescopes of one array event; each reuse has its own"),
    "shower_uid": Column("int64", "", "Key shared by all telescopes and reuses of one shower"),
    "split": Column("int8", "", "train, validation or test, from a hash of the shower"),
}

EVENT_COLUMNS = {
    "obs_id": Column("int64", "", "Run number, as in the file"),
    "event_id": Column("int64", "", "Event number, as in the file"),
    "tel_id": Column("int64", "", "Telescope number, as in the file"),
    "shower_id": Column("int64", "", "Number of the simulated shower in its run, shared by its reuses"),
    "event_type": Column("int16", "", "ctapipe's event type; 32 and 33 are showers"),
    "trigger_time": Column("float64", "s", "Unix time (UTC) of an observed event"),
    "pointing_alt": Column("float64", "deg", "Altitude of the telescope's axis"),
    "pointing_az": Column("float64", "deg", "Azimuth of the telescope's axis, from north through east"),
    "true_shower_primary_id": Column("int32", "", "Simulated primary: 0 gamma, 1 electron, 2 muon, 101 proton"),
    "true_energy": Column("float64", "TeV", "Simulated energy"),
    "true_alt": Column("float64", "deg", "Altitude of the simulated direction"),
    "true_az": Column("float64", "deg", "Azimuth of the simulated direction"),
    "true_fov_lon": Column("float32", "deg", "Longitude of the simulated direction in the telescope frame"),
    "true_fov_lat": Column("float32", "deg", "Latitude of the simulated direction in the telescope frame"),
    "true_core_x": Column("float32", "m", "Simulated core position, northwards"),
    "true_core_y": Column("float32", "m", "Simulated core position, westwards"),
}


def _statistics(prefix: str, unit: str, of: str) -> dict[str, Column]:
    return {
        f"{prefix}_max": Column("float32", unit, f"Largest {of}"),
        f"{prefix}_min": Column("float32", unit, f"Smallest {of}"),
        f"{prefix}_mean": Column("float32", unit, f"Mean {of}"),
        f"{prefix}_std": Column("float32", unit, f"Standard deviation of the {of}"),
        f"{prefix}_skewness": Column("float32", "", f"Skewness of the {of}"),
        f"{prefix}_kurtosis": Column("float32", "", f"Excess kurtosis of the {of}"),
    }


# The kernel in parameters.py writes these in this order.
PARAMETER_COLUMNS = {
    "hillas_intensity": Column("float32", "p.e.", "Total charge after cleaning"),
    "hillas_fov_lon": Column("float32", "deg", "Longitude of the centroid in the telescope frame"),
    "hillas_fov_lat": Column("float32", "deg", "Latitude of the centroid in the telescope frame"),
    "hillas_r": Column("float32", "deg", "Distance of the centroid from the camera centre"),
    "hillas_phi": Column("float32", "deg", "Polar angle of the centroid"),
    "hillas_length": Column("float32", "deg", "RMS spread along the main axis"),
    "hillas_width": Column("float32", "deg", "RMS spread across the main axis"),
    "hillas_psi": Column("float32", "deg", "Angle of the main axis to the longitude axis, -90 to 90"),
    "hillas_skewness": Column("float32", "", "Skewness along the main axis"),
    "hillas_kurtosis": Column("float32", "", "Kurtosis along the main axis"),
    "hillas_length_uncertainty": Column("float32", "deg", "Photon-statistics error of the length"),
    "hillas_width_uncertainty": Column("float32", "deg", "Photon-statistics error of the width"),
    "hillas_psi_uncertainty": Column("float32", "deg", "Error of psi"),
    "hillas_transverse_cog_uncertainty": Column("float32", "deg", "Error of the centroid across the main axis"),
    "concentration_cog": Column("float32", "", "Share of the charge within one pixel width of the centroid"),
    "concentration_core": Column("float32", "", "Share of the charge inside the Hillas ellipse"),
    "concentration_pixel": Column("float32", "", "Share of the charge in the brightest pixel"),
    "leakage_pixels_width_1": Column("float32", "", "Share of the pixels in the camera's outer ring"),
    "leakage_pixels_width_2": Column("float32", "", "Share of the pixels in the outer two rings"),
    "leakage_intensity_width_1": Column("float32", "", "Share of the charge in the outer ring"),
    "leakage_intensity_width_2": Column("float32", "", "Share of the charge in the outer two rings"),
    "morphology_n_pixels": Column("int32", "", "Pixels that survive cleaning"),
    "morphology_n_islands": Column("int32", "", "Separate groups of pixels"),
    "morphology_n_small_islands": Column("int32", "", "Islands of 1 or 2 pixels"),
    "morphology_n_medium_islands": Column("int32", "", "Islands of 3 to 50 pixels"),
    "morphology_n_large_islands": Column("int32", "", "Islands of more than 50 pixels"),
    "timing_slope": Column("float32", "ns/deg", "Gradient of the peak time along the main axis"),
    "timing_intercept": Column("float32", "ns", "Fitted peak time at the centroid"),
    "timing_deviation": Column("float32", "ns", "RMS of the peak times about the fit"),
    **_statistics("intensity", "p.e.", "pixel charge"),
    **_statistics("peak_time", "ns", "peak time"),
}

INDEPENDENT_ENERGY = "source_independent_energy"
"""A further score, of a model whose reco_energy assumes a source."""
SCORE_COLUMNS = {
    "gammaness": Column("float32", "", "Probability of a gamma, for equal numbers of gammas and hadrons"),
    "reco_energy": Column("float32", "TeV", "Reconstructed energy, if the primary is a gamma"),
    "reco_energy_uncert": Column("float32", "TeV", "Half-width of the energy's 68% interval"),
    "reco_fov_lon": Column("float32", "deg", "Longitude of the reconstructed direction in the telescope frame"),
    "reco_fov_lat": Column("float32", "deg", "Latitude of the reconstructed direction in the telescope frame"),
    "reco_direction_uncert": Column("float32", "deg", "Radius that holds the true direction 68% of the time"),
}
