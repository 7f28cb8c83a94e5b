"""Tables as ctapipe writes them through PyTables, made with h5py alone."""

from typing import Any, NamedTuple

import h5py
import hdf5plugin
import numpy as np
from h5py import h5s, h5t

from iact_assets.science.arrays import FloatArray

TAI_MINUS_UTC_S = 37  # since 2017
_CHUNK_BYTES = 2**18


class Field(NamedTuple):
    """A column's values, and the attributes that tell ctapipe how to read them."""

    values: Any
    attributes: dict[str, str]


def quantity(values: Any, unit: str) -> Field:
    return Field(values, {"TRANSFORM": "quantity", "UNIT": unit})


def enumeration(values: Any, container: str) -> Field:
    """ctapipe names the enumeration with this fixed text, which is how PyTables stores a class."""
    return Field(
        np.asarray(values, np.int64), {"TRANSFORM": "enum", "ENUM": f"cctapipe.containers\n{container}\np0\n."}
    )


def timestamps(unix_s: FloatArray) -> Field:
    """Whole TAI seconds and quarter nanoseconds."""
    seconds, fraction = np.divmod(np.atleast_1d(unix_s), 1)
    values = np.column_stack([seconds + TAI_MINUS_UTC_S, fraction * 4e9]).astype(np.uint32)
    return Field(values, {"TRANSFORM": "time", "TIME_SCALE": "tai", "TIME_FORMAT": "ctao_high_res"})


def set_attributes(node: h5py.HLObject, attributes: dict[str, Any]) -> None:
    """Text is of fixed length and marked as UTF-8, the only kind that PyTables returns as `str`."""
    for name, value in attributes.items():
        if isinstance(value, str) and not name.endswith("_ENUM"):
            encoded = value.encode()
            node.attrs.create(name, encoded, dtype=h5py.string_dtype("utf-8", max(len(encoded), 1)))
        else:
            node.attrs[name] = np.bytes_(value) if isinstance(value, str) else value


def append_rows(file: h5py.File, path: str, columns: dict[str, Any], **table_attributes: Any) -> None:
    """Makes the table on first use. A scalar is repeated down its column."""
    fields = {name: value if isinstance(value, Field) else Field(value, {}) for name, value in columns.items()}
    arrays = {}
    for name, field in fields.items():
        values = np.atleast_1d(field.values)
        arrays[name] = np.char.encode(values) if values.dtype.kind == "U" else values
    n_rows = max(len(values) for values in arrays.values())
    rows = np.empty(n_rows, [(name, values.dtype, values.shape[1:]) for name, values in arrays.items()])
    for name, values in arrays.items():
        rows[name] = values

    row_type = _row_type(rows.dtype)
    if path not in file:
        _create_table(file, path, row_type, fields, rows.dtype)
        set_attributes(file[path], table_attributes)
    table = file[path].id
    start = table.shape[0]
    table.set_extent((start + n_rows,))
    space = table.get_space()
    space.select_hyperslab((start,), (n_rows,))
    table.write(h5s.create_simple((n_rows,)), space, rows, mtype=row_type)
    file[path].attrs["NROWS"] = start + n_rows


def _row_type(dtype: np.dtype) -> h5t.TypeID:
    """PyTables' booleans are bit fields, where h5py's would be enumerations."""
    row_type = h5t.create(h5t.COMPOUND, dtype.itemsize)
    for name, (column, offset, *_) in (dtype.fields or {}).items():
        item = h5t.STD_B8LE if column.base == np.bool_ else h5t.py_create(column.base)
        row_type.insert(name.encode(), offset, h5t.array_create(item, column.shape) if column.shape else item)
    return row_type


def _create_table(file: h5py.File, path: str, row_type: h5t.TypeID, fields: dict[str, Field], dtype: np.dtype) -> None:
    table = file.create_dataset(
        path,
        shape=(0,),
        maxshape=(None,),
        dtype=h5py.Datatype(row_type),
        chunks=(max(_CHUNK_BYTES // dtype.itemsize, 1),),
        fletcher32=True,
        **hdf5plugin.Blosc(cname="zstd", clevel=5),
    )
    attributes: dict[str, Any] = {"CLASS": "TABLE", "VERSION": "2.7", "TITLE": path.rpartition("/")[2]}
    for position, (name, field) in enumerate(fields.items()):
        described: dict[str, Any] = {"NAME": name.removeprefix("true_"), **field.attributes}
        if dtype[name].kind == "S":
            described |= {"TRANSFORM": "string", "MAXLEN": dtype[name].itemsize}
        attributes[f"FIELD_{position}_NAME"] = name
        attributes |= {f"CTAFIELD_{position}_{key}": value for key, value in described.items()}
    set_attributes(table, attributes)
