"""Pictures of single events: on the camera, and on the square grids."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse

from iact_assets.reports.figures import new_figure
from iact_assets.reports.thumbnails import pixel_corners_deg
from iact_assets.science.arrays import FloatArray
from iact_assets.science.camera import Camera
from iact_assets.science.grids import Layout, square_grid
from iact_assets.science.images import ImageSet


def draw_camera(axes: Axes, camera: Camera, charge_pe: FloatArray, title: str = "") -> None:
    """One image in the telescope frame; NaN pixels are grey.

    ctapipe's CameraDisplay would do, but importing it takes longer than ingesting a small file.
    """
    corners = pixel_corners_deg(camera)
    pixels = PolyCollection(list(np.stack([corners.real, corners.imag], axis=-1)), array=charge_pe, linewidths=0)
    pixels.set_cmap(pixels.get_cmap().with_extremes(bad="0.9"))
    axes.add_collection(pixels)
    axes.autoscale_view()
    axes.set(aspect="equal", xlabel="fov_lon / deg", ylabel="fov_lat / deg")
    axes.set_title(title, fontsize="medium", parse_math=False)
    axes.figure.colorbar(pixels, ax=axes, label="charge / p.e.", shrink=0.8)


def draw_hillas_ellipse(axes: Axes, features: dict[str, float]) -> None:
    centre = (features["hillas_fov_lon"], features["hillas_fov_lat"])
    length, width = 2 * features["hillas_length"], 2 * features["hillas_width"]
    axes.add_patch(Ellipse(centre, length, width, angle=features["hillas_psi"], fill=False, color="red"))


def stored_image_figure(image: ImageSet) -> Figure:
    """A set of one image, with and without the pixels around the cleaning mask."""
    camera, features = image.camera, {name: values[0].item() for name, values in image.columns.items()}
    title = f"{camera.name}, run {features['obs_id']}, event {features['event_id']}"
    figure, panels = new_figure(2, title=title, panel_inches=(4.5, 3.8))
    captions = {False: "with the surrounding pixels", True: f"cleaned, {features['hillas_intensity']:.0f} p.e."}
    for axes, (cleaned, caption) in zip(panels, captions.items(), strict=True):
        charge_pe = image.images.dense_charge(camera.n_pixels, cleaned)[0]
        draw_camera(axes, camera, np.where(charge_pe != 0, charge_pe, np.nan), caption)
    draw_hillas_ellipse(panels[1], features)
    return figure


def grid_figure(camera: Camera, charge_pe: FloatArray) -> Figure:
    """One image on the camera and on both square layouts."""
    figure, (on_camera, *on_grids) = new_figure(3)
    draw_camera(on_camera, camera, charge_pe, camera.name)
    layouts: tuple[Layout, ...] = ("oblique", "shifted")
    for axes, layout in zip(on_grids, layouts, strict=True):
        grid = square_grid(camera, layout)
        axes.imshow(np.where(grid.occupied, grid.to_grid(charge_pe), np.nan), origin="lower")
        axes.set(xlabel="column", ylabel="row", title=f"{layout}, {grid.shape[0]} x {grid.shape[1]}")
    return figure
