"""A power law fitted to a DL3 folder by Gammapy, as its users would."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from astropy import units as u
from astropy.coordinates import SkyCoord
from gammapy.data import DataStore
from gammapy.datasets import Datasets, SpectrumDataset
from gammapy.makers import ReflectedRegionsBackgroundMaker, SafeMaskMaker, SpectrumDatasetMaker, WobbleRegionsFinder
from gammapy.maps import MapAxis, RegionGeom
from gammapy.modeling import Fit
from gammapy.modeling.models import PowerLawSpectralModel, SkyModel
from regions import PointSkyRegion

from iact_assets.analysis.sky import offline_astropy
from iact_assets.science.file_facts import Target


class FittedSpectrum(NamedTuple):
    """The flux is at the reference energy, per TeV, cm2 and s. The index is negative."""

    flux: float
    flux_error: float
    index: float
    index_error: float
    n_on: int
    n_off: int


def spectrum_datasets(folder: Path, source: Target, n_off_regions: int = 3) -> Datasets:
    """One for each run, named after its OBS_ID, and masked to its safe range of energies."""
    with offline_astropy():
        observations = DataStore.from_dir(folder).get_observations(required_irf="point-like")
        reco_edges, true_edges = (
            u.Quantity(edges)
            for edges in zip(
                *((run.rad_max.axes["energy"].bounds, run.aeff.axes["energy_true"].bounds) for run in observations),
                strict=True,
            )
        )
        # Every run's bins of reconstructed energy are part of one ladder.
        per_decade = round(1 / np.log10(observations[0].rad_max.axes["energy"].edges[1] / reco_edges[0, 0]).value)
        n_bins = round(per_decade * np.log10(reco_edges.max() / reco_edges.min()).value)
        reco_axis = MapAxis.from_energy_bounds(reco_edges.min(), reco_edges.max(), n_bins)
        true_axis = MapAxis.from_energy_bounds(
            true_edges.min(), true_edges.max(), 20, per_decade=True, name="energy_true"
        )
        region = PointSkyRegion(SkyCoord(source.ra_deg, source.dec_deg, unit="deg"))
        empty = SpectrumDataset.create(RegionGeom.create(region, axes=[reco_axis]), true_axis)
        makers = (
            SpectrumDatasetMaker(containment_correction=False, selection=["counts", "exposure", "edisp"]),
            ReflectedRegionsBackgroundMaker(region_finder=WobbleRegionsFinder(n_off_regions=n_off_regions)),
            SafeMaskMaker(["aeff-default"]),
        )
        datasets = Datasets()
        for run in observations:
            dataset = empty.copy(name=str(run.obs_id))
            for maker in makers:
                dataset = maker.run(dataset, run)
            datasets.append(dataset)
    return datasets


def fit_power_law(folder: Path, source: Target, reference_tev: float, n_off_regions: int = 3) -> FittedSpectrum:
    return fit_dataset(spectrum_datasets(folder, source, n_off_regions).stack_reduce(), reference_tev)


def fit_dataset(stacked: SpectrumDataset, reference_tev: float) -> FittedSpectrum:
    spectrum = PowerLawSpectralModel(index=2, amplitude="1e-11 TeV-1 cm-2 s-1", reference=reference_tev * u.TeV)
    stacked.models, safe = SkyModel(spectrum), stacked.mask_safe.data
    spectrum.amplitude.value *= stacked.excess.data[safe].sum() / stacked.npred_signal().data[safe].sum()
    if not Fit().run(stacked).success:
        raise RuntimeError("Gammapy's fit did not converge")
    flux, index = spectrum.amplitude, spectrum.index
    counts = (int(counted.data[safe].sum()) for counted in (stacked.counts, stacked.counts_off))
    return FittedSpectrum(flux.value, flux.error, -index.value, index.error, *counts)
