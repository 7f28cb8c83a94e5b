"""What a model records about where it came from."""

import re
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from iact_assets.store.objects import Summary, fingerprint
from iact_assets.store.records import ModelRecord, Result


@cache
def code_version() -> str:
    """The release, and a hash of the source, which tells edited checkouts apart."""
    from importlib.metadata import version

    sources = sorted(Path(__file__).parents[2].rglob("*.py"))
    return f"{version('iact-assets')}+{fingerprint([path.read_text('utf-8') for path in sources])[:8]}"


def model_entry(tensors: Result, label: str, inputs: object, **fields: Any) -> Summary:
    """For a summary's "models": a model trained on that result of square_tensors. The same inputs give the same id."""
    provenance = tensors.summary["provenance"]
    name = re.sub("[^a-z0-9]+", "-", f"{tensors.scope}-{tensors.cut}-{label}".lower())
    record = ModelRecord(
        model_id=f"{name}-{fingerprint(provenance['data_fingerprint'], inputs)[:8]}",
        camera=tensors.scope,
        intensity_cut=tensors.cut or 0,
        code_version=code_version(),
        **provenance | fields,
    )
    return asdict(record)
