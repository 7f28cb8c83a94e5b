import numpy as np
import pytest
import torch
from torch import nn

from iact_assets.learning.grid.cta_network import CtaNetwork, cyclical
from iact_assets.learning.grid.taiga_network import TaigaNetwork
from iact_assets.learning.settings import TrainingSettings
from iact_assets.science.known_cameras import lst_camera, taiga_camera


def shapes_after(layers, values, kinds):
    shapes = []
    for layer in layers:
        values = layer(values)
        if isinstance(layer, kinds):
            shapes.append(tuple(values.shape[1:]))
    return shapes


def test_taiga_layers_are_the_papers():
    network = TaigaNetwork(taiga_camera(), "gammaness", TrainingSettings(network="taiga"))
    layers = [*network.convolutions, *network.first_dense, *network.rest]
    assert network.inputs.blank.shape == (31, 30, 1)
    shapes = shapes_after(layers, torch.zeros(1, 1, 31, 30), nn.AvgPool2d | nn.Linear)
    assert shapes == [(32, 15, 15), (32, 7, 7), (32, 3, 3), (32,), (16,), (1,)]
    assert [layer.p for layer in layers if isinstance(layer, nn.Dropout)] == [0.1, 0.1, 0.1, 0.5, 0.5]


@pytest.mark.parametrize(("task", "optimizer", "rate"), [("gammaness", "Adagrad", 0.05), ("energy", "AdamW", 1e-3)])
def test_taiga_recipes_are_the_papers(task, optimizer, rate):
    network, cpu = TaigaNetwork(taiga_camera(), task, TrainingSettings(network="taiga")), torch.device("cpu")
    recipe = network.recipe(1000, cpu)
    built = recipe.optimizer(network.parameters(), recipe.learning_rate, cpu)
    assert (type(built).__name__, built.defaults["lr"], built.defaults["weight_decay"]) == (optimizer, rate, 0)
    assert recipe.patience == 30


def test_cta_layers_are_the_papers():
    with torch.device("meta"):
        network = CtaNetwork(lst_camera(), TrainingSettings(network="cta")).eval()
        layers = [*network.convolutions, *network.first_dense, *network.rest]
        shapes = shapes_after(layers, torch.zeros(1, 3, 55, 47), nn.Sequential | nn.Flatten | nn.Linear)
    assert network.inputs.blank.shape == (55, 47, 3)
    assert shapes == [
        (64, 53, 45),
        (128, 26, 22),
        (256, 13, 11),
        (512, 6, 5),
        (512, 6, 5),
        (15360,),
        (128,),
        (64,),
        (2,),
    ]


def test_the_width_factor_scales_the_cta_channels():
    network = CtaNetwork(lst_camera(), TrainingSettings(network="cta", width_factor=1 / 8))
    assert [block[0].out_channels for block in network.convolutions] == [8, 16, 32, 64, 64]


def test_the_cta_rate_cycles():
    assert [cyclical(epoch, 100) for epoch in (0, 1, 2, 4, 6)] == pytest.approx([0.1, 0.55, 1, 0.1, 1])
    assert cyclical(0.5, 1) == 1


def test_rotations_and_cleaning_can_be_switched(taiga_images):
    def built(**options):
        network = TaigaNetwork(taiga_camera(), "energy", TrainingSettings(network="taiga", **options))
        return len(network.training_symmetries), len(
            network.encode(taiga_images, np.arange(len(taiga_images))).pixel_values
        )

    assert built() == (6, taiga_images.images.in_mask.sum())
    assert built(rotations=False, cleaned=False) == (1, len(taiga_images.images.pixel))


@pytest.mark.parametrize("target", ["ratio", "direct"])
def test_the_taiga_energy_target(target, taiga_images):
    network = TaigaNetwork(taiga_camera(), "energy", TrainingSettings(network="taiga", energy_target=target))
    energy = network.answers(network.encode(taiga_images, np.arange(9)), torch.full((9,), 2.0))["reco_energy"]
    np.testing.assert_allclose(energy, 2 * taiga_images.columns["hillas_intensity"][:9] if target == "ratio" else 2)
