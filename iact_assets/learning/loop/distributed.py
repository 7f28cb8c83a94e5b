"""Joining the other processes that torchrun has started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed

from iact_assets.learning.loop.devices import choose_device
from iact_assets.learning.settings import DeviceName


@contextmanager
def torchrun_group(device: DeviceName) -> Iterator[int]:
    """Gives this process's rank. Inside, `train_model` shares each batch among the ranks, and all get the same model.

    Without torchrun it does nothing, and the rank is 0.
    """
    if not distributed.is_torchelastic_launched():
        yield 0
        return
    on_gpu = choose_device(device).type == "cuda"
    if on_gpu:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if on_gpu else "gloo")
    try:
        yield distributed.get_rank()
        distributed.barrier()
    finally:
        distributed.destroy_process_group()
