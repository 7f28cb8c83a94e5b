"""Run in the peers' environment: prints the images a CPU-second that DLImageReader gives in shuffled batches."""

import sys
import time

import numpy as np
from dl1_data_handler.reader import DLImageReader
from traitlets.config import Config

path, batch_size = sys.argv[1], int(sys.argv[2])
# Axial mapping only moves pixels, as ours does, and is the reader's cheapest for a hexagonal camera.
reader = DLImageReader([path], config=Config({"DLImageReader": {"image_mapper_type": "AxialMapper"}}))
order = np.random.default_rng(0).permutation(reader._get_n_events())
batches = np.array_split(order, max(1, len(order) // batch_size))
reader.generate_mono_batch(batches[0])
start = time.process_time()
n_images = sum(len(reader.generate_mono_batch(rows)["features"]) for rows in batches)
print(n_images / (time.process_time() - start))
