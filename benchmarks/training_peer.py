"""The peer of the training benchmarks: the TAIGA network in a plain float32 DataLoader loop."""

import copy
import time

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

from iact_assets.learning.grid.taiga_network import TaigaNetwork
from iact_assets.learning.settings import TrainingSettings
from iact_assets.science.arrays import FloatArray, IntArray
from iact_assets.science.columns import GAMMA
from iact_assets.science.images import ImageSet


class PlainLoop:
    """The same layers, inputs and optimizer as ours. Its grids are made beforehand, which is not timed."""

    def __init__(self, images: ImageSet, rows: IntArray, batch_size: int, device: str, workers: int = 0) -> None:
        torch.manual_seed(0)
        self.images, self.device, self.batch_size, self.workers = images, torch.device(device), batch_size, workers
        self.paper = TaigaNetwork(images.camera, "gammaness", TrainingSettings(network="taiga"))
        self.paper.adapt(images, rows, np.ones((len(rows), 7), np.float32))
        layers = nn.Sequential(*self.paper.convolutions, *self.paper.first_dense, *self.paper.rest)
        self.layers = copy.deepcopy(layers).to(self.device, memory_format=torch.contiguous_format)
        recipe = self.paper.recipe(len(rows), self.device)
        self.optimizer = recipe.optimizer(self.layers.parameters(), recipe.learning_rate, self.device)
        self.training = self.loader(rows, shuffle=True)

    def loader(self, rows: IntArray, shuffle: bool = False) -> DataLoader:
        grids: Tensor = self.paper.inputs(self.paper.encode(self.images, rows), None)
        is_gamma = torch.from_numpy(self.images.columns["true_shower_primary_id"][rows] == GAMMA).float()
        # With one channel, PyTorch would take these strides for channels-last.
        plain_grids = torch.empty(grids.shape).copy_(grids)
        return DataLoader(
            TensorDataset(plain_grids, is_gamma),
            self.batch_size,
            shuffle,
            num_workers=self.workers,
            persistent_workers=self.workers > 0,
            pin_memory=self.device.type == "cuda",
        )

    def train_epoch(self, deadline: float = np.inf) -> int:
        """The number of images seen; it stops early once time.process_time() passes the deadline."""
        self.layers.train()
        n_seen, total = 0, 0.0
        for grids, is_gamma in self.training:
            logits = self.layers(grids.to(self.device))[:, 0]
            loss = nn.functional.binary_cross_entropy_with_logits(logits, is_gamma.to(self.device))
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            n_seen, total = n_seen + len(grids), total + loss.item()
            if time.process_time() > deadline:
                break
        return n_seen

    @torch.no_grad()
    def logits(self, loader: DataLoader) -> FloatArray:
        self.layers.eval()
        return np.concatenate([self.layers(grids.to(self.device))[:, 0].cpu().numpy() for grids, _ in loader])
