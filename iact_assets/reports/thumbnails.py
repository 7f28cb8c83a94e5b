"""A small before-and-after picture for every ingested file.

Drawn with Pillow: matplotlib would take longer over each picture than the pipeline takes over 5,000 images.
"""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from iact_assets.science.arrays import FloatArray
from iact_assets.science.camera import Camera
from iact_assets.science.images import ImageSet

_PANEL = 300
_CAPTION = 38
_COLOUR_STOPS = np.array([(45, 20, 90), (45, 110, 145), (60, 185, 120), (250, 230, 40)])
_EMPTY = (228, 228, 228)


def cleaning_thumbnail(raw_pe: FloatArray, image: ImageSet) -> bytes:
    """A PNG of one image as read and cleaned, with its Hillas ellipse. Longitude runs right and latitude up."""
    camera, features = image.camera, {name: values[0].item() for name, values in image.columns.items()}
    cleaned_pe = image.images.dense_charge(camera.n_pixels)[0]
    corners = pixel_corners_deg(camera)
    reach_deg = 1.02 * max(np.abs(corners.real).max(), np.abs(corners.imag).max())
    turn = np.linspace(0, 2 * np.pi, 41)
    ellipse = features["hillas_length"] * np.cos(turn) + 1j * features["hillas_width"] * np.sin(turn)
    ellipse = ellipse * np.exp(1j * np.radians(np.nan_to_num(features["hillas_psi"])))
    ellipse += features["hillas_fov_lon"] + 1j * features["hillas_fov_lat"]

    def on_canvas(points_deg: np.ndarray, panel: int) -> list:
        x, y = (1 + points_deg.real / reach_deg) / 2 + panel, (1 - points_deg.imag / reach_deg) / 2
        outlines: list = np.stack([x * _PANEL, y * _PANEL + _CAPTION], axis=-1).reshape(*x.shape[:-1], -1).tolist()
        return outlines

    picture = Image.new("RGB", (2 * _PANEL, _PANEL + _CAPTION), "white")
    pen = ImageDraw.Draw(picture)
    pen.font = ImageFont.load_default(13)
    for panel, charge_pe in enumerate((raw_pe, np.where(cleaned_pe > 0, cleaned_pe, np.nan))):
        for outline, colour in zip(on_canvas(corners, panel), _colours(charge_pe, cleaned_pe.max()), strict=True):
            pen.polygon(outline, fill=tuple(colour))
    pen.line(on_canvas(ellipse, 1), fill="red", width=2)
    pen.text(
        (6, 3), f"as read: 0 to {cleaned_pe.max():.0f} p.e., square-root scale\n{2 * reach_deg:.1f} deg across", "black"
    )
    caption = f"cleaned: {features['hillas_intensity']:.0f} p.e. in {features['morphology_n_pixels']} pixels"
    pen.text((_PANEL + 6, 3), f"{caption}\nevent {features['event_id']}", "black")
    buffer = io.BytesIO()
    picture.save(buffer, "png", compress_level=1)
    return buffer.getvalue()


def pixel_corners_deg(camera: Camera) -> np.ndarray:
    """As fov_lon + i fov_lat, shape (n_pixels, 6 or 4)."""
    n_corners = 6 if camera.pixel_shape == "hexagon" else 4
    centres = camera.fov_lon_deg + 1j * camera.fov_lat_deg
    to_neighbor = np.angle(centres[camera.neighbors[0, 0]] - centres[0])
    directions = np.exp(1j * (to_neighbor + np.pi * (2 * np.arange(n_corners) + 1) / n_corners))
    return np.asarray(centres[:, None] + camera.pixel_width_deg[:, None] / (2 * np.cos(np.pi / n_corners)) * directions)


def _colours(charge_pe: FloatArray, brightest_pe: float) -> list[list[int]]:
    level = np.sqrt(np.clip(np.nan_to_num(charge_pe) / brightest_pe, 0, 1))
    stops = np.linspace(0, 1, len(_COLOUR_STOPS))
    colours = np.column_stack([np.interp(level, stops, channel) for channel in _COLOUR_STOPS.T]).astype(int)
    colours[np.isnan(charge_pe)] = _EMPTY
    listed: list[list[int]] = colours.tolist()
    return listed
