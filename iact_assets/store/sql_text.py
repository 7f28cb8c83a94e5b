"""Putting text and paths into SQL, where DuckDB takes no parameters: view definitions and comments."""

import glob
from collections.abc import Iterable
from pathlib import Path

NO_DOWNLOADS = {"autoinstall_known_extensions": False}


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def parquet_scan(paths: Iterable[Path]) -> str:
    """DuckDB would read brackets and stars in a folder's name as a pattern, and `a=b` as a column."""
    return pattern_scan(glob.escape(str(path)) for path in paths)


def pattern_scan(patterns: Iterable[str]) -> str:
    return f"read_parquet([{', '.join(map(literal, patterns))}], hive_partitioning = false)"
