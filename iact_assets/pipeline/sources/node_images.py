"""What is measured on a node's images: the cosmic-ray rate, or a model's answers for gammas."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from iact_assets.analysis import light
from iact_assets.analysis.errors import MissingInputError
from iact_assets.analysis.grid import NOISE_STEP, Node
from iact_assets.analysis.response import shower_sums
from iact_assets.analysis.run_response import NODE_COLUMNS, PROBED_ZENITHS_DEG, NodeGammas
from iact_assets.analysis.thrown import Sample
from iact_assets.learning.refinement.conditions import Conditions, measure_conditions
from iact_assets.learning.refinement.matching import USUAL_TIME_LOSS, matched_batch
from iact_assets.science.arrays import Columns, FloatArray, concatenate_rows
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.columns import GAMMA
from iact_assets.science.events import EventBatch
from iact_assets.science.file_facts import Production
from iact_assets.science.images import ImageSet
from iact_assets.science.processing import process_batch

if TYPE_CHECKING:
    from iact_assets.learning.model import Model

RATE_COLUMNS = (
    *("shower_uid", "true_energy", "true_fov_lon", "true_fov_lat"),
    *("hillas_intensity", "hillas_fov_lon", "hillas_fov_lat", "hillas_psi"),
)
_IMAGES_PER_CHUNK = 500
_IMAGES_PROBED = 300
_PROTON_FLUX, _PROTON_INDEX = 9.8e-2, -2.62
"""pyirf's IRFDOC_PROTON_SPECTRUM, per TeV, m2, s and sr at 1 TeV."""


def matched_images(
    batches: Iterable[EventBatch], node: Node, cleaning: Cleaning, halo_rings: int
) -> Iterator[ImageSet]:
    """One file's uncleaned batches, with their keys, cleaned again under the node's conditions."""
    own: Conditions | None = None
    for batch in batches:
        if not len(batch):
            continue
        if (own := own or measure_conditions(batch)) is None:
            raise MissingInputError("the simulations came without noise pixels, and cannot be matched to the run")
        bias, skewness = node.noise_shape or (own.dark_mean_pe / own.dark_std_pe, own.dark_skewness)
        std_pe = own.dark_std_pe * NOISE_STEP**node.noise_step
        wanted = Conditions(
            bias * std_pe,
            std_pe,
            node.dead_share,
            node.pedestal_pe,
            node.light,
            time_loss=USUAL_TIME_LOSS,
            dark_skewness=skewness,
        )
        for start in range(0, len(batch), _IMAGES_PER_CHUNK):
            chunk = batch.take(slice(start, start + _IMAGES_PER_CHUNK))
            rng = np.random.default_rng(int(chunk.columns["image_uid"][0]))
            yield process_batch(matched_batch(chunk, own, wanted, rng), cleaning, halo_rings).kept


def simulated_rates(
    clear: Columns, dimmed: Columns, productions: Sequence[Production], share: float, wobble_offset_deg: float
) -> light.SimulatedRates:
    """From RATE_COLUMNS of that share of the showers. As in a run, only images count that would miss a source."""

    def above(columns: Columns) -> tuple[FloatArray, float]:
        weights = (
            Sample(columns, productions, share).exposures() * _PROTON_FLUX * columns["true_energy"] ** _PROTON_INDEX
        )
        threshold_pe = light.safe_threshold_pe(light.intensity_counts(columns["hillas_intensity"], weights))
        if productions[0].primary_id != GAMMA:
            places = wobble_offset_deg * np.exp(2j * np.pi * np.arange(12) / 12)
            weights *= np.mean([light.misses_source(columns, place.real, place.imag) for place in places], axis=0)
        showers, bins = np.unique(columns["shower_uid"], return_inverse=True)[1], np.zeros(len(weights), int)
        sums = [
            shower_sums(bins[rows], weights[rows], showers[rows], 1)[:, 0]
            for rows in (columns["hillas_intensity"] >= edge for edge in light.INTENSITY_EDGES_PE[:-1])
        ]
        return np.transpose(sums), threshold_pe

    (rate, uncert), threshold_pe = above(clear)
    return light.SimulatedRates(rate.tolist(), uncert.tolist(), above(dimmed)[0][0].tolist(), threshold_pe)


def missing_shares(gammas: Columns, productions: Sequence[Production]) -> list[float]:
    """From RATE_COLUMNS, for a spectrum like the cosmic rays'."""
    weights = Sample(gammas, productions).exposures() * gammas["true_energy"] ** _PROTON_INDEX
    misses = light.misses_source(gammas, gammas["true_fov_lon"], gammas["true_fov_lat"])
    n_missing, n_all = (
        light.counts_above(light.intensity_counts(gammas["hillas_intensity"], own))
        for own in (weights * misses, weights)
    )
    shares: list[float] = np.divide(n_missing, n_all, out=np.zeros_like(n_all), where=n_all > 0).tolist()
    return shares


def scored_gammas(
    image_sets: Iterable[ImageSet], model: Model, cut: int, productions: Sequence[Production], share: float
) -> NodeGammas:
    """The images come from that share of the productions' showers."""
    tables, probes = [], list[ImageSet]()
    for images in image_sets:
        if len(rows := np.flatnonzero(images.columns["hillas_intensity"] >= cut)):
            columns = {name: values[rows] for name, values in images.columns.items() if name in NODE_COLUMNS}
            tables.append(columns | model.predict(images, rows))
            if (room := _IMAGES_PROBED - sum(map(len, probes))) > 0:
                probes.append(images.take(rows[:room]))
    if not tables:
        raise MissingInputError("no held-out gamma survives under the run's conditions")
    probe, log_energies = ImageSet.concatenate(probes), []
    for zenith_deg in PROBED_ZENITHS_DEG:
        told = replace(probe, columns=probe.columns | {"pointing_alt": np.full(len(probe), 90 - zenith_deg)})
        log_energies.append(np.log(model.predict(told)["reco_energy"]).mean())
    return NodeGammas.of(Sample(concatenate_rows(tables), productions, share), np.array(log_energies))
