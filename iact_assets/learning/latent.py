"""What a network's latent vectors hold, examined as in Riquelme et al., ICPRAM 2023."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from iact_assets.science.arrays import Columns, FloatArray, IntArray
from iact_assets.science.metrics import bootstrap_error, roc_auc

EXPLAINED_VARIANCE = 0.7
MIN_IMAGES = 20
_MIN_COMPONENTS = 2
_INTENSITY_BINS_PER_DECADE = 8


@dataclass(frozen=True)
class Components:
    """`axes` has shape (n_components, n_latent), and `variance_share` (n_components,)."""

    centre: FloatArray
    axes: FloatArray
    variance_share: FloatArray

    def project(self, vectors: FloatArray) -> FloatArray:
        return (vectors - self.centre) @ self.axes.T


class Correlation(NamedTuple):
    component: int
    explained_variance: float
    parameter: str
    pearson: float
    spearman: float
    n_events: int


class Separability(NamedTuple):
    auc: float
    uncertainty: float
    n_events: int


def principal_components(vectors: FloatArray) -> Components | None:
    """As many as explain 70% of the variance, and at least two, to draw.

    None for too few images, or if the network gives them all the same vector.
    """
    if len(vectors) < MIN_IMAGES or vectors.shape[1] < _MIN_COMPONENTS or not np.ptp(vectors, axis=0).any():
        return None
    fitted = PCA(svd_solver="covariance_eigh").fit(vectors.astype(np.float64))
    shares = fitted.explained_variance_ratio_
    n_kept = max(_MIN_COMPONENTS, int(np.searchsorted(np.cumsum(shares), EXPLAINED_VARIANCE)) + 1)
    return Components(fitted.mean_, fitted.components_[:n_kept], shares[:n_kept])


def correlations(components: Components, vectors: FloatArray, parameters: Columns) -> list[Correlation]:
    """Of each component, numbered from 1, with each parameter that varies, over the images that have it."""
    projected, found = components.project(vectors), []
    for name, values in parameters.items():
        known = np.isfinite(values)
        if known.sum() < MIN_IMAGES or np.ptp(values[known]) == 0:
            continue
        table = np.column_stack([values[known], projected[known]])
        with np.errstate(invalid="ignore", divide="ignore"):
            linear, ranked = (np.corrcoef(given, rowvar=False)[0, 1:] for given in (table, rankdata(table, axis=0)))
        for index, share in enumerate(components.variance_share):
            found.append(Correlation(index + 1, share, name, linear[index], ranked[index], int(known.sum())))
    return found


def matched_in_intensity(one_pe: FloatArray, other_pe: FloatArray) -> tuple[IntArray, IntArray]:
    """Rows of two samples that have the same intensity spectrum.

    Simulations are thrown with a harder spectrum than nature's, which alone would tell them apart.
    """
    bins = [np.floor(np.log10(intensity) * _INTENSITY_BINS_PER_DECADE) for intensity in (one_pe, other_pe)]
    pairs = [np.empty((0, 2), np.int64)]
    for number in np.intersect1d(bins[0], bins[1]):
        one, other = (np.flatnonzero(numbers == number) for numbers in bins)
        pairs.append(np.column_stack([one[: len(other)], other[: len(one)]]))
    one, other = np.concatenate(pairs).T
    return one, other


def separability(simulated: FloatArray, observed: FloatArray, shower_uid: IntArray) -> Separability | None:
    """How well a linear classifier tells the two samples' vectors apart, on the half of the showers it has not seen.

    `shower_uid` covers the simulated rows, then the observed. An AUC of 0.5 means that they look alike.
    None with too few showers.
    """
    is_observed = np.arange(len(shower_uid)) >= len(simulated)
    showers = [np.unique(shower_uid[side]) for side in (is_observed, ~is_observed)]
    if min(map(len, showers)) < MIN_IMAGES:
        return None
    # One split, not cross-validation, whose folds share their luck and so scatter by more than their error says.
    is_tested = np.isin(shower_uid, np.concatenate([side[::2] for side in showers]))
    vectors = np.concatenate([simulated, observed]).astype(np.float64)
    classifier = make_pipeline(StandardScaler(), LogisticRegression(alpha=10, solver="newton-cholesky"))
    scores = classifier.fit(vectors[~is_tested], is_observed[~is_tested]).decision_function(vectors[is_tested])
    truth = is_observed[is_tested]
    error = bootstrap_error(lambda rows: roc_auc(truth[rows], scores[rows]), shower_uid[is_tested])
    return Separability(roc_auc(truth, scores), error, len(scores))
