"""One training step, and its replay as a CUDA graph."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import get_ema_multi_avg_fn

from iact_assets.learning.loop.batches import Batch
from iact_assets.learning.loop.feeding import Selection
from iact_assets.learning.loop.network import Network, Recipe

_WARM_UP_STEPS = 3


class Learner:
    """A network with its optimizer. `kept` is the one that is validated and kept: the running mean, if any."""

    def __init__(self, network: Network, recipe: Recipe, n_steps: int, device: torch.device, bfloat16: bool) -> None:
        self.network, self.recipe, self.device, self.bfloat16 = network, recipe, device, bfloat16
        self.parameters = list(network.parameters())
        self.optimizer = recipe.optimizer(self.parameters, recipe.learning_rate, device)
        # The memo keeps the camera shared, as caches know it by identity.
        self.kept = copy.deepcopy(network, {id(network.camera): network.camera}) if recipe.averaged_share else network
        self._kept_parameters = list(self.kept.parameters())
        self._average = get_ema_multi_avg_fn(1 - 1 / max(1.0, recipe.averaged_share * n_steps))
        self._forward: Callable[..., tuple[Tensor, Tensor]] = network
        if distributed.is_initialized():
            self._forward = DistributedDataParallel(network)
        self.loss_sum = torch.zeros((), device=device)

    def set_rate(self, factor: float) -> None:
        for group in self.optimizer.param_groups:
            if isinstance(group["lr"], Tensor):
                group["lr"].fill_(factor * self.recipe.learning_rate)
            else:
                group["lr"] = factor * self.recipe.learning_rate

    def step(self, batch: Batch) -> None:
        choices = self.network.training_symmetries
        symmetry = choices[torch.randint(len(choices), (batch.n_images,), device=self.device)]
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16, cache_enabled=False):
            outputs, _ = self._forward(batch, symmetry)
        loss = self.network.loss(batch, outputs)
        self.optimizer.zero_grad()
        loss.backward()
        if self.recipe.max_gradient_norm:
            nn.utils.clip_grad_norm_(self.parameters, self.recipe.max_gradient_norm, foreach=True)
        self.optimizer.step()
        if self.kept is not self.network:
            self._average(self._kept_parameters, self.parameters, None)
        self.loss_sum += loss.detach()


class CapturedSteps:
    """Gathering, augmentation and the whole step as one CUDA graph, since launching their kernels costs more than
    running them. The first steps run directly, as capture requires; so does a batch with more pixels than it holds.
    """

    def __init__(self, learner: Learner) -> None:
        self.learner = learner
        self.n_pixels_seen: list[int] = []
        self.graph: torch.cuda.CUDAGraph | None = None
        self.captured: Selection | None = None

    def __call__(self, selection: Selection) -> None:
        if len(self.n_pixels_seen) < _WARM_UP_STEPS:
            self.n_pixels_seen.append(selection.n_pixels)
            self._warm_up(selection)
            return
        if self.captured is None or self.captured.shard is not selection.shard:
            self._capture(selection)
        assert self.graph is not None and self.captured is not None
        if selection.n_pixels > self.captured.n_pixels:
            self.learner.step(selection.gathered())
            return
        self.captured.rows.copy_(selection.rows)
        self.graph.replay()

    def _warm_up(self, selection: Selection) -> None:
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            self.learner.step(selection.gathered())
        torch.cuda.current_stream().wait_stream(side)

    def _capture(self, selection: Selection) -> None:
        # Four standard deviations of room, for image sizes that scatter by 1.5 times their mean.
        room = 1 + 6 / len(selection.rows) ** 0.5
        n_pixels = int(room * sum(self.n_pixels_seen) / len(self.n_pixels_seen))
        self.captured = Selection(selection.shard, selection.rows.clone(), n_pixels)
        self.graph = torch.cuda.CUDAGraph()
        self.learner.optimizer.zero_grad()
        with torch.cuda.graph(self.graph, capture_error_mode="thread_local"):
            self.learner.step(self.captured.gathered())
