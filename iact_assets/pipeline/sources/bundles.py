"""A bundle is a champion with its cleaning, cuts and IRFs: the result of the irfs step for one camera and cut."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from iact_assets.pipeline.engine.context import Context
from iact_assets.pipeline.sources.summaries import Response
from iact_assets.store.records import ModelRecord, Result

if TYPE_CHECKING:
    from iact_assets.analysis.irfs import Irfs

NETWORK = "network"


@dataclass(frozen=True)
class Bundle:
    result: Result[Response]
    model: ModelRecord

    @property
    def keys(self) -> dict[str, Any]:
        """The columns that name it in the views."""
        return bundle_keys(self.model, self.result.fingerprint)

    def irfs(self, context: Context, method: str = NETWORK) -> Irfs:
        from iact_assets.analysis.irfs import Irfs

        return Irfs.read(context.folder_of(self.result) / irfs_file(method))


def bundle_keys(model: ModelRecord, bundle_id: str) -> dict[str, Any]:
    keys = {"model_id": model.model_id, "camera": model.camera, "intensity_cut": model.intensity_cut}
    return keys | {"bundle_id": bundle_id}


def irfs_file(method: str) -> str:
    return f"{method}_irfs.npz"
