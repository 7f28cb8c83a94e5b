"""The SQL views of the source analysis."""

from iact_assets.science.columns import Column
from iact_assets.store.view_columns import CAMERA, CUT, MODEL_ID, View, text

_PERFORMANCE = {
    "reco_energy_low": Column("float64", "TeV", "Lower edge of the bin of reconstructed energy"),
    "reco_energy_high": Column("float64", "TeV", "Upper edge of the bin"),
    "min_gammaness": Column("float64", "", "Gammaness cut, chosen on validation gammas"),
    "max_theta": Column("float64", "deg", "Theta cut, chosen on validation gammas"),
    "n_gammas": Column("int64", "", "Test gammas in the central field that pass both cuts"),
    "n_protons": Column("int64", "", "Test protons in the central field that pass the gammaness cut"),
    "angular_resolution": Column("float64", "deg", "68% containment radius after the gammaness cut"),
    "energy_resolution": Column("float64", "", "68% quantile of |reco / true - 1| after both cuts"),
    "energy_bias": Column("float64", "", "Median of reco / true - 1 after both cuts"),
    "crab_rate": Column("float64", "1/h", "Gammas in the ON region from a source with the Crab's spectrum (HEGRA)"),
    "background_rate": Column("float64", "1/h", "Protons, helium and electrons in the ON region"),
    "electron_rate": Column("float64", "1/h", "The electrons among them"),
    "relative_sensitivity": Column("float64", "Crab", "Faintest detectable flux in this bin; NULL if no proton passes"),
    "relative_sensitivity_uncert": Column("float64", "Crab", "Its error from the size of the simulations"),
    "flux_sensitivity": Column("float64", "erg/(cm2 s)", "The same flux as E^2 dN/dE at the bin's centre"),
}
_DETECTION = {
    "source": Column("string", "", "Name of the source"),
    "source_ra": Column("float64", "deg", "Right ascension (ICRS) of the source"),
    "source_dec": Column("float64", "deg", "Declination (ICRS) of the source"),
    "obs_id": Column("int64", "", "Run number, as in the file"),
    "tel_id": Column("int64", "", "Telescope number, as in the file"),
    "file_ids": Column("string[]", "", "The files that make up the run"),
    "start_time": Column("float64", "s", "Unix time (UTC) at which the run's first good interval starts"),
    "zenith": Column("float64", "deg", "Zenith angle of the pointing, at the run's mean airmass"),
    "source_offset": Column("float64", "deg", "Distance of the source from the camera centre"),
    "used_in_refinement": Column("bool", "", "Whether the model, or an ancestor, was refined on this run"),
    "live_time": Column("float64", "s", "Time in which the telescope could trigger"),
    "n_on": Column("int64", "", "Events in the ON region after both cuts"),
    "n_off": Column("int64", "", "Events in all OFF regions after both cuts"),
    "alpha": Column("float64", "", "1 / number of OFF regions"),
    "excess": Column("float64", "", "n_on - alpha * n_off"),
    "significance": Column("float64", "sigma", "Li & Ma significance, negative for a deficit"),
    "cumulative_live_time": Column("float64", "s", "Live time of this and all earlier runs on the source"),
    "cumulative_excess": Column("float64", "", "Excess of this and all earlier runs on the source"),
    "cumulative_significance": Column("float64", "sigma", "Significance of this and all earlier runs on the source"),
}
_OBSERVATIONS = {
    **CAMERA,
    **{name: _DETECTION[name] for name in ("obs_id", "tel_id", "file_ids", "source", "source_offset")},
    "night": Column("date32", "", "Date of the evening on which its night began, in local solar time"),
    "start_time": _DETECTION["start_time"],
    "stop_time": Column("float64", "s", "Unix time (UTC) at which the last one ends"),
    "gti_start": Column("float64[]", "s", "Unix time at which each good time interval starts"),
    "gti_stop": Column("float64[]", "s", "Unix time at which each ends"),
    "on_time": Column("float64", "s", "Length of the good time intervals"),
    **{name: _DETECTION[name] for name in ("live_time", "zenith")},
    "azimuth": Column("float64", "deg", "Azimuth of the pointing, halfway through the run"),
    "sky_noise": Column("float64", "p.e.", "Standard deviation of a pixel without shower light"),
    "dead_pixel_share": Column("float64", "", "Share of the pixels that are dead"),
    "intensity_threshold": Column("float64", "p.e.", "Intensity above which the run's trigger no longer matters"),
    "transparency": Column("float64", "", "Light that the run got, over a clear sky's, from its cosmic-ray rate"),
    "transparency_uncert": Column("float64", "", "Its error, from the counts of the run and of the simulations"),
    "is_used": Column("bool", "", "Whether it may enter significances and DL3"),
    "reason": text("Why it is not used, or why [selection] admits it"),
}
_AREA = {
    "true_energy_low": Column("float64", "TeV", "Lower edge of the bin of true energy"),
    "true_energy_high": Column("float64", "TeV", "Upper edge of the bin"),
    "fov_offset_low": Column("float64", "deg", "Lower edge of the bin of the source's camera offset"),
    "fov_offset_high": Column("float64", "deg", "Upper edge of the bin"),
    "effective_area": Column("float64", "m2", "For one telescope, after the gammaness and theta cuts"),
    "effective_area_uncert": Column("float64", "m2", "Its error from the size of the simulations"),
}
_THETA_SQUARED = {
    "source": _DETECTION["source"],
    "theta2_low": Column("float64", "deg2", "Lower edge of the bin of squared distance from a region's centre"),
    "theta2_high": Column("float64", "deg2", "Upper edge of the bin"),
    "n_on": Column("int64", "", "Gamma-like events around the source, in all runs"),
    "n_off": Column("int64", "", "Gamma-like events around all OFF positions"),
    "alpha": _DETECTION["alpha"],
}
_BUNDLE = {**MODEL_ID, **CAMERA, **CUT, "bundle_id": text("Key of one version of champion, cleaning, cuts and IRFs")}
_COMPARED = _BUNDLE | {
    "method": text("network, or the Hillas baseline that is measured beside it"),
    "zenith": Column("float64", "deg", "Zenith angle of the simulations that it is measured on"),
}

ANALYSIS_VIEWS = {
    "observations": View("One row per observed run and telescope", _OBSERVATIONS),
    "irfs": View("One row per champion or baseline and bin of reconstructed energy", _COMPARED | _PERFORMANCE),
    "effective_area": View("One row per champion or baseline, bin of true energy and offset", _COMPARED | _AREA),
    "source_detection": View("One row per champion, source and observed run", _BUNDLE | _DETECTION),
    "theta_squared": View("One row per champion, source and bin of theta-squared", _BUNDLE | _THETA_SQUARED),
}
