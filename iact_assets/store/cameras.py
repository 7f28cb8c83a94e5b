"""The telescope types that this analysis has met. The first camera of a type fixes its name and pixel order."""

import json
import re
from functools import lru_cache
from itertools import count
from pathlib import Path

from iact_assets.science.arrays import IntArray
from iact_assets.science.camera import Camera
from iact_assets.science.known_cameras import known_cameras
from iact_assets.store.layout import Layout, StoreError


class NewTypeError(Exception):
    """The camera is of no type that the analysis has met."""


def telescope_types(layout: Layout) -> dict[str, Camera]:
    cameras = [*known_cameras().values(), *map(_load, sorted(layout.cameras.glob("[!.]*.json")))]
    return {camera.name: camera for camera in cameras}


def telescope_type(layout: Layout, name: str) -> Camera:
    if (camera := telescope_types(layout).get(name)) is None:
        raise _lost(layout.cameras / f"{name}.json")
    return camera


def find_type(layout: Layout, camera: Camera) -> tuple[Camera, IntArray] | None:
    """The camera's type, and the number of each of its pixels there."""
    for known in telescope_types(layout).values():
        if (order := camera.pixel_order_in(known)) is not None:
            return known, order
    return None


def known_type(layout: Layout, camera: Camera) -> tuple[Camera, IntArray]:
    if (found := find_type(layout, camera)) is None:
        raise NewTypeError(camera.name)
    return found


def find_or_add_type(layout: Layout, camera: Camera) -> tuple[Camera, IntArray]:
    if found := find_type(layout, camera):
        return found
    with layout.lock("cameras"):
        while (found := find_type(layout, camera)) is None:
            taken = {name.lower() for name in telescope_types(layout)}
            stem = re.sub(r"[^A-Za-z0-9_-]+", "_", camera.name).strip("_")[:40] or "camera"
            names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
            name = next(name for name in names if name.lower() not in taken)
            layout.write_text(layout.cameras / f"{name}.json", json.dumps(camera.to_dict() | {"name": name}))
    return found


@lru_cache(maxsize=64)
def _load(path: Path) -> Camera:
    try:
        return Camera.from_dict(json.loads(path.read_text()))
    except ValueError:
        raise _lost(path) from None


def _lost(path: Path) -> StoreError:
    return StoreError(
        f"{path}: is missing or damaged. Restore it from a backup, or delete it and use `iact run --force event_files`."
    )
