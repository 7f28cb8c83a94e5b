"""Immutable folders, named after what they were made from. Each appears whole or not at all.

Objects hold results. Derived folders hold indexes and packed copies of results, and can be deleted at any time.
"""

import json
import os
import shutil
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import xxhash

from iact_assets.store.layout import Layout, flush_to_disk

SUMMARY, _INVENTORY = "summary.json", "inventory.json"
UNREADABLE = -1


class Entry(NamedTuple):
    size: int
    shape: str
    """Of a Parquet file: a fingerprint of its columns."""


Inventory = dict[str, Entry]
"""The files of an object, by name."""


def fingerprint(*inputs: object) -> str:
    """Of JSON values and dataclasses."""
    return xxhash.xxh3_64_hexdigest(json.dumps(inputs, sort_keys=True, default=asdict).encode())


def file_digest(path: Path) -> str:
    digest = xxhash.xxh3_128()
    with path.open("rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def to_json(record: object) -> str:
    """Through the standard library, which keeps NaN."""
    return json.dumps(msgspec.to_builtins(record, enc_hook=lambda number: number.item()), separators=(",", ":"))


def from_json[T](text: str | bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError:  # it refuses NaN
        return msgspec.convert(json.loads(text), kind)


def make_object[T](layout: Layout, name: str, kind: type[T], make: Callable[[Path], T]) -> T:
    """Has `make` fill the folder `name`, unless it is there and whole. Returns what `make` returned, then or now."""
    folder = layout.objects / name
    if folder.exists() and damage_in(folder):
        set_aside(layout, folder)
    return _made(layout, folder, kind, make)


def derive[T](layout: Layout, name: str, kind: type[T], make: Callable[[Path], T]) -> T:
    """Like `make_object`, for a derived folder."""
    with suppress(OSError, ValueError, msgspec.ValidationError):
        return from_json(_read(f"{layout.store}/derived/{name}/{SUMMARY}"), kind)
    if (folder := layout.derived / name).exists() and damage_in(folder):
        delete(layout, folder)
    return _made(layout, folder, kind, make)


def derived_folder(layout: Layout, name: str) -> Path:
    """A read-only store has most of them already."""
    if layout.is_read_only and (own := layout.store / "derived" / name).exists():
        return own
    return layout.derived / name


def inventory_of(folder: Path) -> Inventory:
    """As it was when the folder was made. One from store format 1 has no such list, and is taken as it is."""
    try:
        return from_json(_read(f"{folder}/{_INVENTORY}"), Inventory)
    except FileNotFoundError:
        return _take_inventory(folder) if folder.is_dir() else {SUMMARY: Entry(UNREADABLE, "")}


def damage_in(folder: Path, files: Inventory | None = None) -> str | None:
    """What is wrong with the folder, as far as the sizes of its files tell."""
    try:
        for name, entry in (inventory_of(folder) if files is None else files).items():
            if (size := os.stat(f"{folder}/{name}").st_size) != entry.size:  # noqa: PTH116
                return (
                    f"{name} is unreadable" if entry.size == UNREADABLE else f"{name} has {size} of {entry.size} bytes"
                )
    except FileNotFoundError as error:
        return f"{Path(error.filename).name} is missing" if folder.exists() else "its folder is missing"
    except ValueError, msgspec.DecodeError:
        return f"{_INVENTORY} is unreadable"
    return None


def set_aside(layout: Layout, folder: Path) -> None:
    """What is left of a damaged object may be all that there is, so only the user deletes it."""
    layout.damaged.mkdir(exist_ok=True)
    with suppress(FileNotFoundError):
        folder.rename(layout.damaged / f"{folder.name}-{uuid.uuid4().hex[:8]}")


def delete(layout: Layout, path: Path) -> None:
    """Moved first, so that an interruption leaves nothing half-deleted under its real name."""
    with suppress(FileNotFoundError):
        doomed = path.rename(layout.new_scratch_path())
        if doomed.is_dir() and not doomed.is_symlink():
            # A hidden file is NFS's or a file manager's, and is theirs to remove.
            for parent, _, names in doomed.walk(top_down=False):
                for name in names:
                    if not name.startswith("."):
                        (parent / name).unlink()
                with suppress(OSError):
                    parent.rmdir()
        else:
            doomed.unlink()


def _read(path: str) -> bytes:
    """A large store has thousands of these small files, and making a Path takes longer than reading one."""
    with open(path, "rb", buffering=0) as stream:  # noqa: PTH123
        return stream.read()


def _made[T](layout: Layout, folder: Path, kind: type[T], make: Callable[[Path], T]) -> T:
    if not folder.exists():
        partial = layout.new_scratch_path()
        partial.mkdir()
        try:
            (partial / SUMMARY).write_text(to_json(make(partial)))
            (partial / _INVENTORY).write_text(to_json(_take_inventory(partial)))
            for path in (*partial.rglob("*"), partial):
                flush_to_disk(path)
            _move_into_place(partial, folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    return from_json((folder / SUMMARY).read_bytes(), kind)


def _take_inventory(folder: Path) -> Inventory:
    files = (path for path in sorted(folder.iterdir()) if path.is_file() and not path.name.startswith("."))
    return {path.name: _entry(path) for path in files}


def _entry(path: Path) -> Entry:
    if path.suffix != ".parquet":
        return Entry(path.stat().st_size, "")
    from iact_assets.store.tables import open_parquet

    try:
        schema: Any = open_parquet(path).schema_arrow
    except ValueError, OSError:
        return Entry(UNREADABLE, "")
    return Entry(path.stat().st_size, fingerprint(schema.names, list(map(str, schema.types)))[:8])


def _move_into_place(partial: Path, folder: Path) -> None:
    try:
        partial.rename(folder)
    except OSError:
        if not folder.exists():  # else another process made the same object first
            raise
    flush_to_disk(folder.parent)
