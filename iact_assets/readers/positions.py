"""Telescope positions from a small table, as a spreadsheet, a script or an editor saves it."""

import csv
import json
import re
import unicodedata
from pathlib import Path

import numpy as np

from iact_assets.readers.formats import read_head
from iact_assets.readers.opening import refusing
from iact_assets.science.arrays import FloatArray

_Rows = dict[int, list[str]]
"""The cells of each line that has any, by line number."""

_MAX_BYTES = 2**20
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?\d{1,3}([ ',.])\d{3}(\1\d{3})*(?!\1)[.,]\d+")
_COMMENT = re.compile(r"^\s*#.*|\s#\s.*")
_SUMMARIES = {"total", "sum", "mean", "average"}
_UNITS_M = {"m": 1.0, "cm": 0.01, "mm": 0.001, "km": 1000.0, "ft": 0.3048, "feet": 0.3048}
# A compass word comes first, so that "x (east)" is east.
_AXES = {
    "north": (0, 1), "northing": (0, 1), "south": (0, -1), "west": (1, 1), "east": (1, -1), "easting": (1, -1),
    "x": (0, 1), "y": (1, 1), "z": (2, 1), "up": (2, 1), "height": (2, 1), "altitude": (2, 1), "elevation": (2, 1),
}  # fmt: skip
_ID_WORDS = ("id", "number", "no", "name", "tel", "telescope")
_FURTHEST_ORIGIN_M, _HIGHEST_M = 1000.0, 200.0
_EXPECTED = "give a row for each telescope under a header such as `tel_id,x,y,z`, in m to the north, west and up"


def read_positions(path: Path | str) -> dict[int, FloatArray]:
    """(north, west, up) in m, by `tel_id`. Map coordinates are moved to the array. Raises BadFileError."""
    path = Path(path)
    with refusing(path):
        lines = _lines(path)
        header, rows = _table(lines)
        if _axis_columns(header):
            ids, positions_m = _by_header(
                header, rows, dict(re.findall(r"name: (\w+),.*unit: (\w+)", "\n".join(lines)))
            )
        else:
            ids, positions_m = _by_order(header, rows)
        if np.hypot(*positions_m[:, :2].mean(axis=0)) > _FURTHEST_ORIGIN_M:
            positions_m[:, :2] -= positions_m[:, :2].mean(axis=0)
        if abs(positions_m[:, 2].min()) > _HIGHEST_M:
            positions_m[:, 2] -= positions_m[:, 2].min()
        return dict(zip(_tel_ids(ids, len(rows)), positions_m.round(3), strict=True))


def _lines(path: Path) -> list[str]:
    read_head(path)
    with path.open("rb") as stream:
        data = stream.read(_MAX_BYTES + 1)
    text = data.decode(json.detect_encoding(data), errors="replace")
    if len(data) > _MAX_BYTES or "\0" in text:
        raise ValueError(f"is not a short text file; save it as CSV, and {_EXPECTED}")
    return unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").splitlines()


def _table(lines: list[str]) -> tuple[list[str], _Rows]:
    """The header, which may be a comment, and the rows below it. With none, the words above the first numbers."""
    for delimiter in ";\t|, ":
        rows = {number: _cells(_COMMENT.sub("", line), delimiter) for number, line in enumerate(lines, start=1)}
        first = next((number for number, cells in rows.items() if _is_data(cells)), None)
        if first is None:
            continue
        above = {
            number: _cells(line.lstrip("# "), delimiter) for number, line in enumerate(lines[: first - 1], start=1)
        }
        headers = [number for number, cells in above.items() if _axis_columns(cells)]
        header = above[headers[-1]] if headers else [cell for cells in above.values() for cell in cells]
        # Below a header even a row with a gap counts, unless it gives the units.
        start = headers[-1] + 1 if headers else first
        if headers and start < first and {*_words(" ".join(rows[start]))} & {*_UNITS_M}:
            header, start = [f"{name} {_cell(rows[start], column)}" for column, name in enumerate(header)], start + 1
        return header, {number: cells for number, cells in rows.items() if number >= start and _is_telescope(cells)}
    raise ValueError(f"holds no rows of numbers; {_EXPECTED}")


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        line = re.sub(r" (?=[(\[])", "", " ".join(line.split()))  # a unit stays with its column's name
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
    return [cell.replace(grouped[1], "") if (grouped := _GROUPED.fullmatch(cell)) else cell for cell in cells]


def _is_data(cells: list[str]) -> bool:
    """Numbers with a blank between them mean that the line was split in the wrong places."""
    is_torn = any(re.fullmatch(r"\d+\s+[-+\d.]+", cell) for cell in cells)
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) >= 2 and not is_torn


def _is_telescope(cells: list[str]) -> bool:
    """Not an empty row, a rule or a spreadsheet's total."""
    return bool(re.search(r"\w", text := " ".join(cells))) and _SUMMARIES.isdisjoint(_words(text)[:1])


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"pos(ition)?", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _axis_columns(header: list[str]) -> list[tuple[int, int, int]]:
    """(column, axis, sign) of each that names an axis. Empty unless both horizontal axes are named."""
    named = ([_AXES[word] for word in _AXES if word in _words(name)] for name in header)
    found = [(column, *axes[0]) for column, axes in enumerate(named) if axes]
    return found if {0, 1} <= {axis for _, axis, _ in found} else []


def _by_header(header: list[str], rows: _Rows, units: dict[str, str]) -> tuple[list[str], FloatArray]:
    """`units` are those of an ECSV file."""
    columns = _axis_columns(header)
    if len({axis for _, axis, _ in columns}) < len(columns):
        raise ValueError(f"its columns {', '.join(header[column] for column, _, _ in columns)} give an axis twice")
    for number, cells in rows.items():
        if any(cells[len(header) :]):
            raise ValueError(f"line {number} has more values than the header has names")
    positions_m = np.zeros((len(rows), 3))
    for column, axis, sign in columns:
        words = [units.get(header[column], ""), *_words(header[column])]
        positions_m[:, axis] = sign * next((_UNITS_M[word] for word in words if word in _UNITS_M), 1)
        positions_m[:, axis] *= _numbers(rows, column)
    id_columns = (column for word in _ID_WORDS for column, name in enumerate(header) if word in _words(name))
    id_column = next((column for column in id_columns if column not in [taken for taken, _, _ in columns]), None)
    return [] if id_column is None else [_cell(cells, id_column) for cells in rows.values()], positions_m


def _by_order(header: list[str], rows: _Rows) -> tuple[list[str], FloatArray]:
    """x and y, and perhaps z, after a column of names or numbers or none."""
    if {"lat", "latitude"} & set(_words(" ".join(header))):
        raise ValueError(f"gives latitudes and longitudes; {_EXPECTED}")
    rows = {number: [cell for cell in cells if cell] for number, cells in rows.items()}
    width, first = max(map(len, rows.values())), [cells[0] for cells in rows.values()]
    has_ids = not any(map(_NUMBER.fullmatch, first))
    if width > 2 and all(map(str.isdecimal, first)) and len(set(first)) == len(first):
        numbers = list(map(int, first))
        has_ids = width > 3 or max(numbers) <= 2 * len(numbers)
        if not has_ids and numbers == sorted(numbers) and numbers[0] > 0:
            raise ValueError(f"its first column could be telescope numbers or positions; {_EXPECTED}")
    if width - has_ids not in (2, 3):
        raise ValueError(f"has {width} columns and no header that names x and y; {_EXPECTED}")
    positions_m = np.zeros((len(rows), 3))
    for axis in range(width - has_ids):
        positions_m[:, axis] = _numbers(rows, axis + has_ids)
    return first if has_ids else [], positions_m


def _cell(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _numbers(rows: _Rows, column: int) -> list[float]:
    has_points = any("." in cell and _NUMBER.fullmatch(cell) for cells in rows.values() for cell in cells)
    for number, cells in rows.items():
        if not _NUMBER.fullmatch(cell := _cell(cells, column)) or (has_points and "," in cell):
            raise ValueError(f"line {number} has {cell[:40]!r} where a number such as -70.9 belongs")
    return [float(cells[column].replace(",", ".")) for cells in rows.values()]


def _tel_ids(names: list[str], n_rows: int) -> list[int]:
    """The number that ends each name, as in LST-2. Where those do not tell them apart, the order of the rows."""
    numbers = [int(found[1]) for name in names if (found := re.search(r"(\d+)([.,]0+)?$", name))]
    if len(set(names)) < len(names) and all(map(_NUMBER.fullmatch, names)):
        raise ValueError(f"telescope {max(names, key=names.count)} is listed twice")
    if len(set(numbers)) < n_rows:
        return list(range(1, n_rows + 1))
    return [number + (0 in numbers) for number in numbers]
