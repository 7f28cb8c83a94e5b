"""A trained model: its networks, their calibration, and its checkpoint."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from iact_assets.learning.calibration import Calibration
from iact_assets.learning.grid.cta_network import CtaNetwork
from iact_assets.learning.grid.taiga_network import TaigaNetwork
from iact_assets.learning.loop.batches import Batch
from iact_assets.learning.loop.devices import choose_device
from iact_assets.learning.loop.inference import run_network
from iact_assets.learning.loop.network import Network
from iact_assets.learning.loop.progress import weights_of
from iact_assets.learning.loop.targets import CLASS_ORDER, teaching_rows
from iact_assets.learning.settings import DeviceName, TrainingSettings
from iact_assets.learning.shower.layers import Size
from iact_assets.learning.shower.network import ShowerNetwork
from iact_assets.learning.shower.source_energy import may_come_from
from iact_assets.science.arrays import Columns, FloatArray, IntArray
from iact_assets.science.camera import Camera
from iact_assets.science.columns import INDEPENDENT_ENERGY
from iact_assets.science.grids import symmetries
from iact_assets.science.images import ImageSet

FORMAT_VERSION = 1
WEIGHTS_FILE, DESCRIPTION_FILE = "weights.safetensors", "model.json"
TASKS_OF_NETWORK = {
    "default": ("gammaness", "energy", "direction"),
    "taiga": ("gammaness", "energy"),
    "cta": ("gammaness",),
}


@dataclass(eq=False)
class Model:
    """`size` and `source_deg` are the default network's. A second network gives the energy of that source's images."""

    camera: Camera
    tasks: tuple[str, ...]
    settings: TrainingSettings
    size: Size | None = None
    source_deg: tuple[float, float] | None = None
    calibration: Calibration = field(default_factory=Calibration)
    history: list[dict] = field(default_factory=list)
    """One row per epoch and network: epoch, train_loss, validation_loss, and the network's tasks."""
    assumes_source: bool = True
    """Whether the second network is asked. A loaded model's is not, unless the caller says so."""
    networks: list[Network] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if self.settings.network == "taiga":
            self.networks = [TaigaNetwork(self.camera, task, self.settings) for task in self.tasks]
        elif self.settings.network == "cta":
            self.networks = [CtaNetwork(self.camera, self.settings)]
        elif self.size is not None:
            self.networks = [ShowerNetwork(self.camera, self.tasks, self.settings, self.size)]
            if self.source_deg is not None:
                self.networks.append(ShowerNetwork(self.camera, ("energy",), self.settings, self.size, self.source_deg))
        else:
            raise ValueError("the default network needs a size")

    @property
    def halo_rings(self) -> int:
        """The value for `process_batch` when reading images for this model."""
        return self.settings.halo_rings if any(network.detail[0] for network in self.networks) else 0

    @property
    def n_parameters(self) -> int:
        return sum(parameter.numel() for network in self.networks for parameter in network.parameters())

    def predict(
        self, images: ImageSet, rows: IntArray | None = None, *, symmetry: int = 0, device: DeviceName | None = None
    ) -> Columns:
        """Those of SCORE_COLUMNS that it has learnt, float32 and finite, one row for each of `rows` or for all.

        `symmetry` is an index in `symmetries(model.camera)`: images are shown to the network that way, and
        directions come back in the original frame. The default network is blind to turns; only mirrors matter.
        """
        return self.calibration.apply(self.raw_answers(images, rows, symmetry=symmetry, device=device))

    def raw_answers(
        self, images: ImageSet, rows: IntArray | None = None, *, symmetry: int = 0, device: DeviceName | None = None
    ) -> Columns:
        """As `predict`, before calibration, and with a logit for gammaness."""
        rows = _row_numbers(images, rows)
        asked = self.networks if self.assumes_source or self.source_deg is None else self.networks[:1]
        first, *others = (self._run(network, _answers, images, rows, symmetry, device) for network in asked)
        later = others[0] if others else {}
        if self.source_deg is not None and later:
            is_from_source = may_come_from(self.source_deg, first, images.columns, rows)
            later = {name: np.where(is_from_source, values, first[name]) for name, values in later.items()}
            later[INDEPENDENT_ENERGY] = first["reco_energy"]
        return first | later

    def latent(self, images: ImageSet, rows: IntArray | None = None) -> FloatArray:
        """Shape (n_images, n): the first dense layer of a paper's network, or the vector the default's heads read."""
        return self._run(self.networks[0], _latent, images, _row_numbers(images, rows), 0, None)["latent"]

    def check_camera(self, camera: Camera) -> None:
        if camera is not self.camera and camera.pixel_order_in(self.camera) is None:
            raise ValueError(
                f"the model was trained for {_described(self.camera)}, but these images are from "
                f"{_described(camera)}, another telescope type. Train a model for that type."
            )

    def weights(self) -> dict[str, Tensor]:
        return weights_of(nn.ModuleList(self.networks))

    def load_weights(self, weights: dict[str, Tensor]) -> None:
        nn.ModuleList(self.networks).eval().load_state_dict(weights)

    def copy(self, **changes: Any) -> "Model":
        with torch.random.fork_rng(devices=[]):
            twin = replace(self, **changes)
        twin.load_weights(self.weights())
        return twin

    def mixed_with(self, other: "Model", share: float) -> "Model":
        """A copy with that share of the weights of a model with the same layers. It has yet to be calibrated."""
        mixed, theirs = self.copy(), other.weights()
        own = self.weights().items()
        mixed.load_weights({name: w.lerp(theirs[name], share) if w.is_floating_point() else w for name, w in own})
        return mixed

    def calibrate(self, images: ImageSet, validation_rows: IntArray) -> None:
        rows, targets = teaching_rows(images.columns, validation_rows, self.tasks)
        self.calibration = self.calibration.refitted(self.raw_answers(images, rows), targets)

    def save(self, folder: Path) -> None:
        """The same model always gives the same bytes."""
        description = {
            "format_version": FORMAT_VERSION,
            "tasks": self.tasks,
            "class_order": CLASS_ORDER,
            "settings": asdict(self.settings),
            "size": self.size and asdict(self.size),
            "source_deg": self.source_deg,
            "calibration": asdict(self.calibration),
            "history": self.history,
            "camera": self.camera.to_dict(),
        }
        folder.mkdir(parents=True, exist_ok=True)
        (folder / WEIGHTS_FILE).write_bytes(save(self.weights()))
        (folder / DESCRIPTION_FILE).write_text(json.dumps(description), encoding="utf-8")

    def _run(
        self,
        network: Network,
        read: Callable[[Network, Batch, Tensor, Tensor], dict[str, Tensor]],
        images: ImageSet,
        rows: IntArray,
        symmetry: int,
        device: DeviceName | None,
    ) -> Columns:
        self.check_camera(images.camera)
        if symmetry and not 0 <= symmetry < len(symmetries(self.camera)):
            raise ValueError(f"symmetry is {symmetry}, but the camera has {len(symmetries(self.camera))}")
        # A model that had to be trained on a GPU still predicts where there is none.
        place = choose_device(device or ("cpu" if self.settings.device == "cpu" else "auto"))
        if (images.images.offsets[rows + 1] == images.images.offsets[rows]).any():
            raise ValueError("some rows have parameters but no pixels; a network needs the images")
        return run_network(network, read, images, rows, symmetry, place)


def load_model(folder: Path, *, assumes_source: bool = False) -> Model:
    try:
        described = json.loads((folder / DESCRIPTION_FILE).read_text(encoding="utf-8"))
        if described["format_version"] != FORMAT_VERSION:
            raise ValueError(f"its format is version {described['format_version']}, and we read {FORMAT_VERSION}")
        if tuple(described["class_order"]) != CLASS_ORDER:
            raise ValueError(f"its classes are {described['class_order']}, and we expect {list(CLASS_ORDER)}")
        with torch.random.fork_rng(devices=[]):
            model = Model(
                Camera.from_dict(described["camera"]),
                tuple(described["tasks"]),
                TrainingSettings(**described["settings"]),
                described["size"] and Size(**described["size"]),
                described["source_deg"] and tuple(described["source_deg"]),
                Calibration(**described["calibration"]),
                described["history"],
                assumes_source,
            )
        model.load_weights(load((folder / WEIGHTS_FILE).read_bytes()))
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise ValueError(f"{folder} does not hold a usable model: {error}") from error
    return model


def _row_numbers(images: ImageSet, rows: IntArray | None) -> IntArray:
    return np.arange(len(images)) if rows is None else np.asarray(rows, np.int64)


def _answers(network: Network, batch: Batch, outputs: Tensor, latent: Tensor) -> dict[str, Tensor]:
    return network.answers(batch, outputs)


def _latent(network: Network, batch: Batch, outputs: Tensor, latent: Tensor) -> dict[str, Tensor]:
    return {"latent": latent}


def _described(camera: Camera) -> str:
    return f"{camera.name} ({camera.n_pixels} pixels, focal length {camera.equivalent_focal_length_m:g} m)"
