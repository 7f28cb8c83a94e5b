"""What a model records about where it came from."""

import re
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from iact_assets.pipeline.models.summaries import Provenance
from iact_assets.store.objects import fingerprint
from iact_assets.store.records import ModelRecord, Result


@cache
def code_version() -> str:
    """The release, and a hash of the source, which tells edited checkouts apart."""
    from importlib.metadata import version

    sources = sorted(Path(__file__).parents[2].rglob("*.py"))
    return f"{version('iact-assets')}+{fingerprint([path.read_text('utf-8') for path in sources])[:8]}"


def model_record(
    data: Result[Any], provenance: Provenance, label: str, inputs: tuple[object, ...], **fields: Any
) -> ModelRecord:
    """Of a model trained on the images of that result. The same inputs give the same id."""
    name = re.sub("[^a-z0-9]+", "-", f"{data.scope}-{data.cut}-{label}".lower())
    return ModelRecord(
        model_id=f"{name}-{fingerprint(provenance.data_fingerprint, *inputs)[:8]}",
        camera=data.scope.camera,
        intensity_cut=data.cut or 0,
        code_version=code_version(),
        **asdict(provenance) | fields,
    )
