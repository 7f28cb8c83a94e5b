"""Resolutions and differential sensitivity in bins of reconstructed energy, from test events."""

from collections.abc import Callable

import numpy as np
from astropy import units as u
from astropy.table import QTable
from pyirf.benchmarks import angular_resolution, energy_bias_resolution
from pyirf.benchmarks.energy_bias_resolution import energy_resolution_absolute_68
from pyirf.sensitivity import relative_sensitivity
from pyirf.spectral import CRAB_HEGRA, IRFDOC_ELECTRON_SPECTRUM, IRFDOC_PROTON_SPECTRUM, DAMPE_P_He_SPECTRUM

from iact_assets.analysis.response import shower_sums
from iact_assets.analysis.selection import MIN_GAMMAS_PER_BIN, Cuts, in_central_field, theta_deg
from iact_assets.analysis.thrown import Sample, solid_angle_sr
from iact_assets.science.arrays import Columns, FloatArray
from iact_assets.science.columns import TEST


def measure_performance(gammas: Sample, protons: Sample, helium: Sample, cuts: Cuts, hours: float) -> Columns:
    """The `irfs` view's figures, for a source in the central field. Rates are NaN without thrown counts.

    Detectable means 5 sigma, 10 excess events and 5% of the background, with the cuts' number of OFF regions.
    Gammas stand in for cosmic electrons, and protons for helium if none was simulated.
    """
    edges, field_deg = cuts.energy_edges_tev, 2 * cuts.wobble_offset_deg
    tested = (gammas.columns["split"] == TEST) & in_central_field(gammas, cuts.wobble_offset_deg)
    gamma_like = gammas.take(tested & cuts.is_gamma_like(gammas.columns))
    signal = gamma_like.take(cuts.selects(gamma_like.columns))
    protons, helium = (_gamma_like_in_field(sample, cuts) for sample in (protons, helium))
    n_gammas, n_protons = (np.histogram(sample.columns["reco_energy"], edges)[0] for sample in (signal, protons))

    crab_rate = _rates_per_hour(signal, CRAB_HEGRA, cuts)
    electron_rate = _rates_per_hour(gamma_like, IRFDOC_ELECTRON_SPECTRUM, cuts) * solid_angle_sr(cuts.max_theta_deg)
    if signal.is_diffuse:
        inner, outer = signal.viewcone_deg
        for rate in (crab_rate, electron_rate):
            rate /= solid_angle_sr(min(outer, field_deg)) - solid_angle_sr(inner)
    if helium.productions:
        hadron_rate = _added(
            _rates_per_hour(protons, IRFDOC_PROTON_SPECTRUM, cuts), _rates_per_hour(helium, _helium_flux, cuts)
        )
    else:
        hadron_rate = _rates_per_hour(
            protons, lambda energy: IRFDOC_PROTON_SPECTRUM(energy) + _helium_flux(energy), cuts
        )
    hadron_rate *= solid_angle_sr(cuts.max_theta_deg) / solid_angle_sr(field_deg)
    background_rate = _added(hadron_rate, electron_rate)
    sensitivity = np.full((2, len(n_gammas)), np.nan)
    known = (n_gammas >= MIN_GAMMAS_PER_BIN) & (crab_rate[0] > 0) & (hadron_rate[0] > 0)
    if known.any():
        sensitivity[:, known] = _sensitivity(
            crab_rate[:, known] * hours, background_rate[:, known] * hours, cuts.n_off_regions
        )

    centres = np.sqrt(edges[:-1] * edges[1:]) * u.TeV
    angular = angular_resolution(_table(gamma_like), edges * u.TeV, "reco")["angular_resolution_68"].to_value(u.deg)
    energy = energy_bias_resolution(
        _table(signal), edges * u.TeV, "reco", resolution_function=energy_resolution_absolute_68
    )
    enough = np.where(n_gammas >= MIN_GAMMAS_PER_BIN, 1, np.nan)
    return {
        "reco_energy_low": edges[:-1],
        "reco_energy_high": edges[1:],
        "min_gammaness": cuts.min_gammaness,
        "max_theta": cuts.max_theta_deg,
        "n_gammas": n_gammas,
        "n_protons": n_protons,
        "angular_resolution": angular * enough,
        "energy_resolution": np.asarray(energy["resolution"]) * enough,
        "energy_bias": np.asarray(energy["bias"]) * enough,
        "crab_rate": crab_rate[0],
        "background_rate": background_rate[0],
        "electron_rate": electron_rate[0],
        "relative_sensitivity": sensitivity[0],
        "relative_sensitivity_uncert": sensitivity[1],
        "flux_sensitivity": sensitivity[0] * (centres**2 * CRAB_HEGRA(centres)).to_value("erg cm-2 s-1"),
    }


def _gamma_like_in_field(sample: Sample, cuts: Cuts) -> Sample:
    columns = sample.columns
    in_field = np.hypot(columns["reco_fov_lon"], columns["reco_fov_lat"]) < 2 * cuts.wobble_offset_deg
    return sample.take((columns["split"] == TEST) & in_field & cuts.is_gamma_like(columns))


def _helium_flux(energy: u.Quantity) -> u.Quantity:
    """What DAMPE's protons and helium have beyond the protons. Outside its table, helium keeps its share."""
    tabled = np.clip(energy, 0.05 * u.TeV, 100 * u.TeV)
    share = (DAMPE_P_He_SPECTRUM(tabled) / IRFDOC_PROTON_SPECTRUM(tabled)).to_value(u.one) - 1
    return np.maximum(share, 0) * IRFDOC_PROTON_SPECTRUM(energy)


def _added(first: FloatArray, second: FloatArray) -> FloatArray:
    """Rates with their errors."""
    return np.array([first[0] + second[0], np.hypot(first[1], second[1])])


def _rates_per_hour(sample: Sample, spectrum: Callable[[u.Quantity], u.Quantity], cuts: Cuts) -> FloatArray:
    """Rates and their errors, shape (2, n_bins)."""
    n_bins = len(cuts.max_theta_deg)
    if not sample.productions:
        return np.full((2, n_bins), np.nan)
    flux = spectrum(sample.columns["true_energy"] * u.TeV)
    per_sr = u.sr**-1 if u.sr in flux.unit.bases else 1
    weights = sample.exposures() * flux.to_value(u.Unit("TeV-1 m-2 h-1") * per_sr)
    return shower_sums(cuts.bin_of(sample.columns["reco_energy"]), weights, sample.columns["shower_uid"], n_bins)


def _sensitivity(signal: FloatArray, background: FloatArray, n_off_regions: int) -> FloatArray:
    """Each of shape (2, n_bins): counts in the ON region and their errors in, flux and its error out."""

    def flux_over(n_background: FloatArray) -> FloatArray:
        # pyirf searches a fixed range of fluxes when the background is tiny, so ask about a signal of 10 events.
        return relative_sensitivity(n_background + 10, n_background * n_off_regions, 1 / n_off_regions) * 10 / signal[0]

    flux = flux_over(background[0])
    return np.array([flux, np.hypot(flux_over(background.sum(axis=0)) - flux, flux * signal[1] / signal[0])])


def _table(sample: Sample) -> QTable:
    energies = {name: sample.columns[name] * u.TeV for name in ("true_energy", "reco_energy")}
    return QTable({**energies, "theta": theta_deg(sample.columns) * u.deg})
