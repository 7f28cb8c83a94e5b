"""A power law fitted to a DL3 folder by Gammapy, as its users would."""

from pathlib import Path
from typing import NamedTuple

from astropy import units as u
from astropy.coordinates import SkyCoord
from gammapy.data import DataStore
from gammapy.datasets import Datasets, SpectrumDataset
from gammapy.makers import ReflectedRegionsBackgroundMaker, SpectrumDatasetMaker, WobbleRegionsFinder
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


def fit_power_law(folder: Path, source: Target, reference_tev: float, n_off_regions: int = 3) -> FittedSpectrum:
    with offline_astropy():
        observations = DataStore.from_dir(folder).get_observations(required_irf="point-like")
        reco_axis, true_edges = observations[0].rad_max.axes["energy"], observations[0].aeff.axes["energy_true"].edges
        geometry = RegionGeom.create(
            PointSkyRegion(SkyCoord(source.ra_deg, source.dec_deg, unit="deg")), axes=[reco_axis]
        )
        empty = SpectrumDataset.create(geometry, MapAxis.from_energy_edges(true_edges, name="energy_true"))
        counter = SpectrumDatasetMaker(containment_correction=False, selection=["counts", "exposure", "edisp"])
        reflector = ReflectedRegionsBackgroundMaker(region_finder=WobbleRegionsFinder(n_off_regions=n_off_regions))
        datasets = Datasets([reflector.run(counter.run(empty.copy(), run), run) for run in observations])
    stacked = datasets.stack_reduce()
    spectrum = PowerLawSpectralModel(index=2, amplitude="1e-11 TeV-1 cm-2 s-1", reference=reference_tev * u.TeV)
    stacked.models = SkyModel(spectrum)
    spectrum.amplitude.value *= stacked.excess.data.sum() / stacked.npred_signal().data.sum()
    if not Fit().run(stacked).success:
        raise RuntimeError("Gammapy's fit did not converge")
    flux, index = spectrum.amplitude, spectrum.index
    counts = (int(counted.data.sum()) for counted in (stacked.counts, stacked.counts_off))
    return FittedSpectrum(flux.value, flux.error, -index.value, index.error, *counts)
