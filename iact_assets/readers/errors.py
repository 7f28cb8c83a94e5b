"""The one error that readers raise."""

from pathlib import Path


class BadFileError(Exception):
    """A file that cannot be read. `cause` says why, without the path."""

    def __init__(self, path: Path | str, cause: str) -> None:
        super().__init__(path, cause)
        self.path = Path(path)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"
