"""What all figures share: their style, and how they become images."""

import io

from matplotlib.axes import Axes
from matplotlib.figure import Figure

PANEL_INCHES = (3.6, 3.0)


def new_figure(
    n_columns: int = 1, n_rows: int = 1, title: str | None = None, panel_inches: tuple[float, float] = PANEL_INCHES
) -> tuple[Figure, list[Axes]]:
    """A figure and its panels in reading order. It bypasses pyplot, so it needs no display and no closing."""
    figure = Figure((panel_inches[0] * n_columns, panel_inches[1] * n_rows), layout="constrained")
    if title:
        figure.suptitle(title, parse_math=False)
    return figure, list(figure.subplots(n_rows, n_columns, squeeze=False).ravel())


def png_bytes(figure: Figure, dpi: int = 80) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi)
    return buffer.getvalue()
