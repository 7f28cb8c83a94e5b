"""What a file's name says. Its format is never among that: formats are recognised by content."""

import re
from pathlib import Path

from iact_assets.science.columns import GAMMA, PROTON

PRIMARY_IDS = {"gamma": GAMMA, "proton": PROTON}

_UNFINISHED = (".part", ".partial", ".filepart", ".crdownload", ".download", ".tmp", ".temp", ".swp", ".lock", "~")
_COMPANIONS = (
    ".truth.npz", ".csv", ".tsv", ".md", ".rst", ".log", ".json", ".toml", ".yaml", ".yml", ".cfg", ".ini", ".html",
    ".pdf", ".png", ".jpg", ".py", ".sh", ".ipynb", ".md5", ".sha256", ".parquet", ".camgeom.fits.gz",
)  # fmt: skip
_NOTICES = re.compile(r"(readme|licen[cs]e|copying|changelog|notes|thumbs|md5sums?|sha\d+sums?)(\.\w+)?")


def is_event_file(path: Path | str) -> bool:
    """Whether a file met in a folder is worth trying: not hidden, unfinished, or a known kind of companion file."""
    name = Path(path).name.lower()
    return not (name.startswith((".", "~$")) or name.endswith(_UNFINISHED + _COMPANIONS) or _NOTICES.fullmatch(name))


def particle_from_name(path: Path | str) -> str | None:
    """The particle, where gamma or proton is a whole word in the name of the file or of its own folder.

    Raises ValueError if both are.
    """
    path = Path(path).absolute()
    named = PRIMARY_IDS.keys() & re.findall(r"[^\W\d_]+", f"{path.parent.name} {path.name}".lower())
    if len(named) > 1:
        raise ValueError("the names of the file and its folder say both gamma and proton; rename one")
    return named.pop() if named else None


def stated_primary_id(path: Path, particle: str | None) -> int | None:
    """The primary of a simulation that does not record it, from the user's `particle` and from the name."""
    named = particle_from_name(path)
    if particle and named and particle != named:
        raise ValueError(f"the particle was given as {particle}, but the name of the file or its folder says {named}")
    return PRIMARY_IDS.get(particle or named or "")
