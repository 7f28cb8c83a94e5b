"""Everything about a telescope that its pixel positions do not say, and what to throw at it by default."""

from dataclasses import dataclass, replace

import numpy as np

from iact_assets.science.camera import Camera
from iact_assets.science.file_facts import Site
from iact_assets.science.known_cameras import known_type_of, lst_camera


@dataclass(frozen=True)
class Telescope:
    site: Site
    mirror_area_m2: float
    efficiency: float
    """Photoelectrons per photon of 300 to 600 nm that reaches the mirror."""
    psf_deg: float
    """Gaussian sigma on the axis."""
    psf_growth: float
    """Added in quadrature, per degree off the axis."""
    focus_distance_m: float
    sky_noise_pe: float
    electronic_noise_pe: float
    peak_search_bias: float
    """Mean charge of an empty pixel, in units of its noise: a search for the peak finds the highest fluctuation."""
    records_time: bool
    gate_ns: float
    """If all pixels are sampled at one moment, the Gaussian sigma over which early and late light is lost; else 0."""
    trigger_pe: float
    trigger_pixels: int
    """A pixel and its neighbours, this many in all, must reach `trigger_pe`."""
    zenith_deg: float
    wobble_deg: float
    gamma_energy_tev: tuple[float, float]
    proton_energy_tev: tuple[float, float]
    spectral_index: float
    gamma_impact_m: float
    proton_impact_m: float


LST = Telescope(
    site=Site(longitude_deg=-17.8915, latitude_deg=28.7615, height_m=2200.0),
    mirror_area_m2=386.0,
    efficiency=0.18,
    psf_deg=0.021,
    psf_growth=0.01,
    focus_distance_m=10_000.0,
    sky_noise_pe=1.25,
    electronic_noise_pe=0.65,
    peak_search_bias=0.98,
    records_time=True,
    gate_ns=0.0,
    trigger_pe=7.0,
    trigger_pixels=3,
    zenith_deg=20.0,
    wobble_deg=0.4,
    gamma_energy_tev=(0.01, 50.0),
    proton_energy_tev=(0.02, 100.0),
    spectral_index=-2.0,
    gamma_impact_m=900.0,
    proton_impact_m=1200.0,
)

TAIGA = Telescope(
    site=Site(longitude_deg=103.067, latitude_deg=51.810, height_m=675.0),
    mirror_area_m2=8.5,
    efficiency=0.053,
    psf_deg=0.045,
    psf_growth=0.006,
    focus_distance_m=np.inf,
    sky_noise_pe=2.0,
    electronic_noise_pe=0.8,
    peak_search_bias=0.0,
    records_time=False,
    gate_ns=16.0,
    trigger_pe=21.0,
    trigger_pixels=2,
    zenith_deg=35.0,
    wobble_deg=1.2,
    gamma_energy_tev=(1.0, 300.0),
    proton_energy_tev=(2.0, 600.0),
    spectral_index=-1.5,
    gamma_impact_m=1100.0,
    proton_impact_m=1100.0,
)

_FOCAL_RATIO = 1.2
_WIDEST_FIELD_DEG = 10.0  # the optics work with small angles


def telescope_for(camera: Camera, mirror_area_m2: float | None = None) -> Telescope:
    """A built-in telescope, or for any other camera the LST scaled to its mirror and pixels."""
    known = known_type_of(camera)
    if known is not None:
        if mirror_area_m2 is not None:
            raise ValueError(f"mirror_area_m2 is for other cameras; that of {known.name} is built in")
        return {"LST": LST, "TAIGA": TAIGA}[known.name]

    if field_radius_deg(camera) > _WIDEST_FIELD_DEG:
        raise ValueError(
            f"{camera.name} sees {field_radius_deg(camera):.3g} deg from its axis, and at most {_WIDEST_FIELD_DEG:g} "
            "can be simulated; check the focal length"
        )
    area_m2 = mirror_area_m2 or np.pi * (camera.equivalent_focal_length_m / _FOCAL_RATIO / 2) ** 2
    mirror_ratio = area_m2 / LST.mirror_area_m2
    pixel_ratio = float(np.median(camera.pix_area_deg2) / np.median(lst_camera().pix_area_deg2))
    noise_ratio = float(np.sqrt(mirror_ratio * pixel_ratio))
    threshold_ratio = float(np.clip(1 / mirror_ratio, 1, 100))
    return replace(
        LST,
        mirror_area_m2=area_m2,
        psf_deg=LST.psf_deg * pixel_ratio**0.5,
        sky_noise_pe=LST.sky_noise_pe * noise_ratio,
        trigger_pe=LST.trigger_pe * max(noise_ratio, 0.7),
        wobble_deg=round(field_radius_deg(camera) / 5, 1),
        gamma_energy_tev=(LST.gamma_energy_tev[0] * threshold_ratio, min(50 * threshold_ratio, 300)),
        proton_energy_tev=(LST.proton_energy_tev[0] * threshold_ratio, min(100 * threshold_ratio, 600)),
    )


def field_radius_deg(camera: Camera) -> float:
    return float((np.hypot(camera.fov_lon_deg, camera.fov_lat_deg) + camera.pixel_width_deg / 2).max())
