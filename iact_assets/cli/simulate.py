"""iact simulate."""

import re
import secrets
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from iact_assets.cli.console import HomeOption, exit_with_errors, open_home, say
from iact_assets.simulation.layouts import NAMED_LAYOUTS, Layout, Station, check_layout
from iact_assets.simulation.settings import SimulationSettings

if TYPE_CHECKING:
    from iact_assets.science.camera import Camera
    from iact_assets.simulation.run import SimulatedRun

_DEFAULTS = SimulationSettings()
_NOT_SETTINGS = ("camera", "focal_length_m", "out", "home")


class Particle(StrEnum):
    GAMMA = "gamma"
    PROTON = "proton"
    HELIUM = "helium"
    ELECTRON = "electron"
    OBSERVED = "observed"


def _option(metavar: str, help_text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help_text, show_default=False)


def simulate(
    particle: Annotated[Particle, typer.Option(help="'observed' is an unlabelled run on a source.")],
    camera: Annotated[str | None, _option("NAME|FILE", "taiga, lst, or a file with a camera's pixels.")] = None,
    array: Annotated[str | None, _option("NAME|FILE", "lst4 for four LSTs, or a table of positions in m.")] = None,
    min_telescopes: Annotated[int | None, _option("N", "Of an array, how many must trigger. Default: 2.")] = None,
    n_events: Annotated[
        int | None, _option("N", f"Triggered showers. Default: {_DEFAULTS.n_events}.", "--events")
    ] = None,
    energy_tev: Annotated[tuple[float, float] | None, _option("MIN MAX", "Range of thrown energies.")] = None,
    spectral_index: Annotated[float | None, _option("INDEX", "Of dN/dE, so negative.")] = None,
    zenith_deg: Annotated[float | None, _option("DEG", "Default: 35 for TAIGA, else 20.")] = None,
    point_like: Annotated[bool, typer.Option("--point-like", help="From one direction, not from a cone.")] = False,
    offset_deg: Annotated[float | None, _option("DEG", "Of a point-like or observed source from the centre.")] = None,
    viewcone_deg: Annotated[float | None, _option("DEG", "Radius of the cone of diffuse showers.")] = None,
    max_impact_m: Annotated[float | None, _option("M", "Radius of the disc of shower cores.")] = None,
    reuse: Annotated[int | None, _option("N", "Throws of each shower, at most 100.")] = None,
    min_signal_pe: Annotated[float | None, _option("PE", "Keep only showers at least this bright.")] = None,
    duration_s: Annotated[float | None, _option("S", "Observed: the run's length, in place of --events.")] = None,
    flux_crab: Annotated[float | None, _option("CRAB", "Observed: the source's flux at 1 TeV. Default: 1.")] = None,
    gamma_fraction: Annotated[float | None, _option("SHARE", "Observed: set the flux to give this share.")] = None,
    pedestal_fraction: Annotated[float | None, _option("SHARE", "Observed: pedestal events per shower.")] = None,
    date: Annotated[str | None, _option("YYYY-MM-DD", "Observed: the evening on which the night begins.")] = None,
    ra_deg: Annotated[float | None, _option("DEG", "Observed: the source's right ascension. Default: Crab.")] = None,
    dec_deg: Annotated[float | None, _option("DEG", "Observed: the source's declination.")] = None,
    source_name: Annotated[str | None, _option("NAME", "Observed: the source's name in the file.")] = None,
    dead_time_us: Annotated[float | None, _option("US", "Observed: after each event. Default: 0.")] = None,
    cosmic_rays: Annotated[
        str | None, _option("KINDS", "Observed: any of proton,helium,electron. Default: proton.")
    ] = None,
    wobble_angle_deg: Annotated[float | None, _option("DEG", "Direction of that offset. Default: 90.")] = None,
    sky_noise_factor: Annotated[float | None, _option("FACTOR", "Mismatch: on the rate of sky photons.")] = None,
    throughput: Annotated[float | None, _option("FACTOR", "Mismatch: on the light from showers.")] = None,
    blur_deg: Annotated[float | None, _option("DEG", "Mismatch: sigma of added optical blur.")] = None,
    dead_pixel_share: Annotated[float | None, _option("SHARE", "Mismatch: of pixels that read zero.")] = None,
    focal_length_m: Annotated[float | None, _option("M", "For a camera file that gives none.")] = None,
    mirror_area_m2: Annotated[float | None, _option("M2", "For a camera file. Default: a dish of f/1.2.")] = None,
    seed: Annotated[int | None, _option("N", "Repeats a run. Default: a new one each time.")] = None,
    obs_id: Annotated[int | None, _option("N", "The run number. Default: from the seed and options.")] = None,
    out: Annotated[Path | None, _option("FILE", "Write this file, and not into the inbox.")] = None,
    home: HomeOption = None,
) -> None:
    """Simulate triggered events, and write them to the inbox as ctapipe DL1."""
    given = {name: value for name, value in locals().items() if value is not None and name not in _NOT_SETTINGS}
    if n_events is not None and duration_s is not None:
        exit_with_errors(["give --events or --duration-s, not both"])
    if out is not None and out.is_dir():
        exit_with_errors([f"{out} is a folder; --out takes the name of a file"])
    if cosmic_rays is not None:
        given["cosmic_rays"] = tuple(kind.strip() for kind in cosmic_rays.split(","))
    if camera is None and (array or "").lower() not in NAMED_LAYOUTS:
        exit_with_errors(["give --camera, or --array lst4"])
    try:
        if array is not None:
            given["array"] = _layout(array)
        settings = SimulationSettings(**{"seed": secrets.randbits(48), **given, "particle": particle.value})
        run = _write(_camera(camera or "lst", focal_length_m), settings, out, home)
    except ValueError as error:
        exit_with_errors([str(error)])
    else:
        say(_summary(run))


def _camera(name: str, focal_length_m: float | None) -> Camera:
    from iact_assets.science.known_cameras import known_cameras

    if known := known_cameras().get(name.lower()):
        if focal_length_m is not None:
            raise ValueError(f"--focal-length-m is for camera files; that of {known.name} is built in")
        return known
    if not Path(name).is_file():
        raise ValueError(f"--camera is {name!r}; give {', '.join(known_cameras())} or the path of a camera file")
    from iact_assets.readers.cameras import read_camera

    return read_camera(Path(name), focal_length_m)


def _layout(name: str) -> Layout:
    if known := NAMED_LAYOUTS.get(name.lower()):
        return known
    if not Path(name).is_file():
        raise ValueError(f"--array is {name!r}; give {', '.join(NAMED_LAYOUTS)} or the path of a table of positions")
    from iact_assets.readers.opening import refusing
    from iact_assets.readers.positions import read_positions

    layout = tuple(Station(tel_id, *at.tolist()) for tel_id, at in sorted(read_positions(name).items()))
    with refusing(Path(name)):
        check_layout(layout)
    return layout


def _write(camera: Camera, settings: SimulationSettings, out: Path | None, home: Path | None) -> SimulatedRun:
    from tqdm import tqdm

    from iact_assets.simulation.dl1_writer import write_run
    from iact_assets.simulation.run import SimulatedRun

    run = SimulatedRun(camera, settings)
    slug = re.sub(r"[^a-z0-9]+", "-", camera.name.lower())[:40]
    path = out or open_home(home).inbox / f"{settings.particle}_{slug}_run{run.obs_id}.dl1.h5"
    total = None if settings.duration_s else settings.n_events
    with tqdm(total=total, unit=" showers", disable=None, leave=False) as progress:
        write_run(path, run, progress.update)
    print(path)
    return run


def _summary(run: SimulatedRun) -> str:
    settings, seen = run.settings, run.observation
    if seen is not None:
        return (
            f"{seen.n_showers:,} showers in {seen.live_time_s:,.4g} s on a source of "
            f"{seen.flux_crab:g} Crab, which sent {seen.n_gammas:,} of them; seed {settings.seed}."
        )
    thrown = run.info.productions[0]
    return (
        f"{settings.n_events:,} {settings.particle} showers triggered, of {thrown.n_thrown:,} thrown from "
        f"{thrown.energy_min_tev:g} to {thrown.energy_max_tev:g} TeV; seed {settings.seed}."
    )
