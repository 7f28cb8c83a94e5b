"""The report as one HTML page that needs no other file and runs no script."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from math import isfinite
from typing import Any

from jinja2 import Environment, StrictUndefined

from iact_assets.reports.data_uris import data_uri


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    simulated: bool = False
    fold: str = ""


@dataclass(frozen=True)
class Picture:
    caption: str
    png: bytes
    simulated: bool = False
    fold: str = ""
    """Hides the picture behind this label until it is clicked."""


@dataclass(frozen=True)
class Section:
    """`notes` say what could not be made, or what to beware of."""

    title: str
    blocks: Sequence[Table | Picture] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Chapter:
    title: str
    sections: Sequence[Section]
    headlines: Sequence[str] = field(default_factory=list)


def render_page(title: str, subtitle: str, chapters: Sequence[Chapter], warning: str | None) -> str:
    """All text is escaped, and the page is plain ASCII."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"data_uri": data_uri, "cell": _cell}
    template = environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    page = template.render(title=title, subtitle=subtitle, chapters=chapters, warning=warning)
    return page.encode("ascii", "xmlcharrefreplace").decode()


def with_error(value: float | None, error: float | None) -> str | None:
    """Rounded to two digits of the error."""
    if value is None or not isfinite(value):
        return None
    if not error or not isfinite(error):
        return f"{value:.3g}"
    decimals = max(0, 1 - int(f"{error:e}".partition("e")[2]))
    return f"{value:.{decimals}f}\N{NO-BREAK SPACE}\N{PLUS-MINUS SIGN}\N{NO-BREAK SPACE}{error:.{decimals}f}"


def _cell(value: Any) -> str:
    if value is None or (isinstance(value, float) and not isfinite(value)):
        return "\N{EN DASH}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.1f}" if abs(value) >= 1 else f"{value:.2g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
