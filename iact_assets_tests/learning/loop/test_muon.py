import pytest
import torch
from torch import nn

from iact_assets.learning.loop.muon import Muon


def test_heads_and_norms_have_a_decay_of_their_own():
    hidden, head, gain = (nn.Parameter(torch.ones(shape)) for shape in ((32, 32), (2, 32), (32,)))
    optimizer = Muon([hidden, head, gain], 0.1, torch.device("cpu"), decay=1.0, other_decay=0.2)
    for parameter in (hidden, head, gain):
        parameter.grad = torch.zeros_like(parameter)
    optimizer.step()
    assert [parameter.mean().item() for parameter in (hidden, head, gain)] == pytest.approx([0.9, 0.98, 0.98])
