import pytest
import torch
from torch import nn

from iact_assets.learning.grid.fused_stages import fused_stages


def convolutions(n_stages):
    torch.manual_seed(0)
    return [nn.Conv2d(32 if number else 1, 32, 3, padding=1) for number in range(n_stages)]


def plain_stages(features, layers):
    for layer in layers:
        features = nn.functional.avg_pool2d(layer(features).relu(), 3, 2, ceil_mode=True)
    return features


def with_gradients(features, layers):
    pull = torch.randn(features.shape, generator=torch.Generator().manual_seed(1))
    return features.float(), *torch.autograd.grad((features * pull).sum(), list(nn.ModuleList(layers).parameters()))


@pytest.mark.parametrize(("shape", "lit_share"), [((31, 30), 0.03), ((8, 9), 1), ((16, 23), 0)])
def test_they_equal_the_plain_layers(shape, lit_share):
    layers = convolutions(3)
    grids = torch.randn(5, 1, *shape) * (torch.rand(5, 1, *shape) < lit_share)
    grids[0, 0, 0, 0] = grids[1, 0, -1, -1] = 3.0
    if min(shape) < 12:
        layers.pop()
    fused, plain = fused_stages(grids, layers, 0.0), plain_stages(grids, layers)
    torch.testing.assert_close(with_gradients(fused, layers), with_gradients(plain, layers), rtol=1e-3, atol=1e-4)


def test_bfloat16_differs_only_by_rounding():
    layers, grids = convolutions(2), torch.randn(5, 1, 31, 30)
    with torch.autocast("cpu", torch.bfloat16):
        fused = fused_stages(grids, layers, 0.0)
    assert fused.dtype == torch.bfloat16
    exact = with_gradients(plain_stages(grids, layers), layers)
    for found, expected in zip(with_gradients(fused, layers), exact, strict=True):
        assert (found - expected).norm() < 0.08 * expected.norm()


def test_dropout_drops_its_share_afresh_and_its_gradient_follows():
    layers, grids = convolutions(1), torch.randn(63, 1, 31, 30) * (torch.rand(63, 1, 31, 30) < 0.05)
    nn.init.constant_(layers[0].bias, 5)
    dropped, again = (fused_stages(grids, layers, 0.1) for _ in range(2))
    is_kept = dropped != 0
    assert is_kept.float().mean(dim=(0, 2, 3)).numpy() == pytest.approx(0.9, abs=0.01)
    for other in (again != 0, *(is_kept.roll(1, axis) for axis in range(4))):
        assert (is_kept & other).float().mean() == pytest.approx(0.81, abs=0.003)
    expected = plain_stages(grids, layers) * is_kept / 0.9
    torch.testing.assert_close(with_gradients(dropped, layers), with_gradients(expected, layers), rtol=1e-3, atol=1e-2)
