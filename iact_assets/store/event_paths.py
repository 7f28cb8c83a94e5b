"""Names inside the object of one input file. Kept apart from the writers, which are slow to import."""

from pathlib import Path


def features_file(folder: Path, part: int) -> Path:
    return folder / f"features_{part}.parquet"


def pixels_file(folder: Path, part: int) -> Path:
    return folder / f"pixels_{part}.parquet"


def pixel_order_file(folder: Path, part: int) -> Path:
    return folder / f"pixel_order_{part}.npy"


def example_file(folder: Path, part: int) -> Path:
    """One image as it was read, in the file's pixel order, and its row among the kept ones."""
    return folder / f"example_{part}.npz"


def roster_file(folder: Path) -> Path:
    return folder / "roster.parquet"


def shadowed_file(folder: Path) -> Path:
    """In the object of a group of overlapping files."""
    return folder / "shadowed.parquet"
