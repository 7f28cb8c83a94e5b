"""What all commands share: the analysis folder, and how they print. Results go to stdout, the rest to stderr."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from iact_assets.pipeline.engine.context import home_path
from iact_assets.store.layout import Layout

HomeOption = Annotated[
    Path | None,
    typer.Option("--home", metavar="DIR", help="The analysis folder. Default: $IACT_HOME, else ./iact_home."),
]
CutOption = Annotated[int | None, typer.Option("--cut", metavar="N", help="An intensity cut, in p.e.")]


def open_home(home: Path | None) -> Layout:
    return Layout.open(home_path(home))


def say(message: str) -> None:
    print(message, file=sys.stderr)


def exit_with_errors(errors: Iterable[str]) -> None:
    """Prints them and ends with status 1, unless there are none."""
    if lines := dict.fromkeys(line for error in errors for line in error.splitlines()):
        say("\n".join(f"error: {line}" for line in lines))
        raise typer.Exit(1)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Plain columns that are never wrapped or cut, so that names can be copied and lines searched."""
    cells = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header))]
    for row in (cells[0], ["-" * width for width in widths], *cells[1:]):
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def _cell(value: object) -> str:
    text = "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    return text if text.isprintable() else repr(text)[1:-1]
