"""Immutable folders, named after what they were made from. Each appears whole or not at all."""

import json
import os
import shutil
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import xxhash

from iact_assets.store.layout import Layout, flush_to_disk

Summary = dict[str, Any]
"""Plain values that JSON can hold."""


def fingerprint(*inputs: object) -> str:
    """Of JSON values and dataclasses."""
    return xxhash.xxh3_64_hexdigest(json.dumps(inputs, sort_keys=True, default=asdict).encode())


def file_digest(path: Path) -> str:
    digest = xxhash.xxh3_128()
    with path.open("rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def make_object(layout: Layout, name: str, make: Callable[[Path], Summary]) -> Summary:
    """Has `make` fill the folder `name`, unless it exists. Returns what `make` returned, then or now."""
    folder = layout.objects / name
    if folder.exists():
        os.utime(folder)  # in use again, so not garbage
    else:
        partial = layout.new_scratch_path()
        partial.mkdir()
        try:
            (partial / "summary.json").write_text(json.dumps(make(partial)))
            for path in (*partial.rglob("*"), partial):
                flush_to_disk(path)
            _move_into_place(partial, folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    summary: Summary = json.loads((folder / "summary.json").read_text())
    return summary


def _move_into_place(partial: Path, folder: Path) -> None:
    try:
        partial.rename(folder)
    except OSError:
        if not folder.exists():  # else another process made the same object first
            raise
    flush_to_disk(folder.parent)
