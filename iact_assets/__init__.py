"""From Cherenkov telescope files to features, neural networks and event lists."""

import os

# By default, OpenMP's threads in PyTorch and scikit-learn spin for milliseconds. With one core busy, as during an
# ingest, that makes training a hundred times slower. It has to be set before either is loaded.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
