"""Shares a batch of images between threads.

numba's own parallel loops run on OpenMP, whose idle threads spin. Beside the threads that unpack the file,
that wasted a fifth of the CPU time. They also compile more slowly, and cannot be entered from two threads.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numba

_FEWEST_IMAGES_PER_THREAD = 256


def run_on_threads(kernel: Callable[..., None], n_images: int, *arguments: object) -> None:
    """Calls `kernel(start, stop, *arguments)`, which must release the GIL, on up to numba's number of threads."""
    n_threads = max(1, min(numba.get_num_threads(), n_images // _FEWEST_IMAGES_PER_THREAD))
    edges = [n_images * thread // n_threads for thread in range(n_threads + 1)]
    with ThreadPoolExecutor(n_threads) as pool:
        others = [pool.submit(kernel, *edges[thread : thread + 2], *arguments) for thread in range(1, n_threads)]
        kernel(*edges[:2], *arguments)
        for other in others:
            other.result()
