"""The CTA reproduction's images, simulated on all cores into memory."""

import multiprocessing
from collections.abc import Callable
from dataclasses import dataclass

import numba
import numpy as np

from iact_assets.learning.papers.settings import CtaSettings, Wanted
from iact_assets.pipeline.papers.simulated_samples import papers_camera, simulated_images
from iact_assets.science.arrays import Columns, concatenate_rows
from iact_assets.science.images import PIXEL_ARRAYS, ImageSet, SparseImages, offsets_of

_IMAGES_PER_JOB = 10_000


@dataclass(frozen=True)
class _Share(CtaSettings):
    """One of `n_jobs` equal parts of the sample."""

    n_jobs: int = 1

    @property
    def wanted(self) -> Wanted:
        return Wanted(*(tuple(-(-count // self.n_jobs) for count in counts) for counts in super().wanted))


def simulated_on_all_cores(settings: CtaSettings, say: Callable[[str], None]) -> ImageSet:
    """Each part is copied to its place as it arrives, so that the sample is never held twice."""
    n_jobs = -(-int(np.sum(settings.wanted)) // _IMAGES_PER_JOB)
    shares = [_Share(settings.size, seed=settings.seed * n_jobs + job, n_jobs=n_jobs) for job in range(n_jobs)]
    camera, n_images = papers_camera(settings), n_jobs * int(np.sum(shares[0].wanted))
    arrays = {name: np.empty(n_images * camera.n_pixels, dtype) for name, dtype in PIXEL_ARRAYS.items()}
    lengths, columns, n_filled = [], [], 0
    with multiprocessing.get_context("spawn").Pool() as pool:
        for job, (images, own_columns) in enumerate(pool.imap(_simulate, shares), start=1):
            for name, array in arrays.items():
                array[n_filled : n_filled + images.offsets[-1]] = getattr(images, name)
            n_filled += images.offsets[-1]
            lengths.append(np.diff(images.offsets))
            columns.append(own_columns)
            if job % 16 == 0:
                say(f"simulated {job} of {n_jobs} parts")
    images = SparseImages(offsets_of(np.concatenate(lengths)), *(array[:n_filled] for array in arrays.values()))
    return ImageSet(camera, images, concatenate_rows(columns))


def _simulate(share: _Share) -> tuple[SparseImages, Columns]:
    numba.set_num_threads(1)
    images = ImageSet.concatenate(list(simulated_images(share)))
    return images.images, images.columns
