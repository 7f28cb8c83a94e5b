"""How much is read at a time, and the sizes past which a file is refused."""

MAX_IMAGES = 100_000_000
MAX_WHOLE_ARRAY_BYTES = 256 * 2**20
"""For anything that has to be in memory at once: a description table, an HDF5 chunk, a column-major array."""

_PIXELS_PER_BATCH = 4_000_000
_MAX_ROWS_PER_BATCH = 16_384


def rows_per_batch(n_pixels: int = 1) -> int:
    return min(_MAX_ROWS_PER_BATCH, _PIXELS_PER_BATCH // n_pixels)


def check_image_count(n_images: int, where: str) -> None:
    if n_images > MAX_IMAGES:
        raise ValueError(f"{where} declares {n_images:,} rows; the limit is {MAX_IMAGES:,}")


def check_whole_array(n_bytes: int, where: str) -> None:
    if n_bytes > MAX_WHOLE_ARRAY_BYTES:
        raise ValueError(f"{where} declares {n_bytes / 2**20:,.0f} MiB; the limit is {MAX_WHOLE_ARRAY_BYTES >> 20} MiB")
