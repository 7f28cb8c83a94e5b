"""DL3 in the GADF format: one FITS file for each run, with its events and point-like IRFs, and the two indexes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from astropy import units as u
from astropy.io import fits
from astropy.table import QTable
from astropy.time import Time
from pyirf.io import create_aeff2d_hdu, create_energy_dispersion_hdu, create_rad_max_hdu

from iact_assets.analysis.run_response import RunResponse
from iact_assets.analysis.runs import Run
from iact_assets.analysis.sky import offline_astropy
from iact_assets.science.arrays import Columns

LIST_COLUMNS = {"event_id": "int64", "trigger_time": "float64"} | dict.fromkeys(
    ("reco_ra", "reco_dec", "reco_energy", "gammaness"), "float32"
)
INDEX_FILES = ("hdu-index.fits.gz", "obs-index.fits.gz")

_CREATOR = "iact-assets"
_GADF = {
    "HDUCLASS": "GADF",
    "HDUDOC": "https://github.com/open-gamma-ray-astro/gamma-astro-data-formats",
    "HDUVERS": "0.3",
}
# TAI, because readers take these times as elapsed seconds, and Unix time skips leap seconds.
_TIME_REFERENCE = {"MJDREFI": 40587, "MJDREFF": 0.0, "TIMEUNIT": "s", "TIMESYS": "TAI", "TIMEREF": "LOCAL"}
_HDUS = (
    ("events", "events", "EVENTS"),
    ("gti", "gti", "GTI"),
    ("aeff", "aeff_2d", "EFFECTIVE AREA"),
    ("edisp", "edisp_2d", "ENERGY DISPERSION"),
    ("rad_max", "rad_max_2d", "RAD_MAX"),
)
_INDEXED_CARDS = {
    **dict.fromkeys(("RA_PNT", "DEC_PNT", "ALT_PNT", "AZ_PNT", "ZEN_PNT"), "deg"),
    **dict.fromkeys(("TSTART", "TSTOP", "ONTIME", "LIVETIME"), "s"),
    **dict.fromkeys(("OBS_ID", "DEADC", "OBS_MODE", "OBJECT", "TELLIST", "DATE-OBS", "TIME-OBS")),
}


def write_run(path: Path, obs_id: int, run: Run, events: Columns, irfs: RunResponse, cards: Mapping[str, Any]) -> None:
    """`events` are gamma-like, with LIST_COLUMNS; the theta cut is left to RAD_MAX. `cards` go in every header."""
    cuts, response, (lowest_tev, highest_tev) = irfs.cuts, irfs.response, irfs.safe_range_tev
    cards = {**cards, "MIN_PE": cuts.min_intensity_pe, "E_SCALE": cuts.energy_scale, "N_OFF": cuts.n_off_regions}
    cards = {name: _printable(value) if isinstance(value, str) else value for name, value in cards.items()}
    true_edges, offset_edges = response.true_edges_tev * u.TeV, response.offset_edges_deg * u.deg
    rad_max = np.tile(cuts.max_theta_deg[:, None], len(offset_edges) - 1) * u.deg
    with offline_astropy():
        hdus = [
            fits.PrimaryHDU(),
            *_event_hdus(run, events),
            create_aeff2d_hdu(
                response.area_m2 * u.m**2, true_edges, offset_edges, LO_THRES=lowest_tev, HI_THRES=highest_tev
            ),
            create_energy_dispersion_hdu(
                response.dispersion, true_edges, response.migration_edges, offset_edges, extname="ENERGY DISPERSION"
            ),
            create_rad_max_hdu(rad_max, cuts.energy_edges_tev * u.TeV, offset_edges),
        ]
    for hdu in hdus:
        hdu.header.update(cards, OBS_ID=obs_id)
    fits.HDUList(hdus).writeto(path, overwrite=True)


def is_ours(path: Path) -> bool:
    """Whether `write_run` wrote it."""
    try:
        return bool(fits.getval(path, "CREATOR", "EVENTS") == _CREATOR)
    except OSError, KeyError:
        return False


def write_indexes(folder: Path, file_names: Sequence[str]) -> None:
    """For run files that are in the folder."""
    headers = [fits.getheader(folder / name, "EVENTS") for name in file_names]
    hdu_index = QTable(
        names=("OBS_ID", "HDU_TYPE", "HDU_CLASS", "FILE_DIR", "FILE_NAME", "HDU_NAME"),
        rows=[
            (header["OBS_ID"], kind, layout, ".", name, extension)
            for header, name in zip(headers, file_names, strict=True)
            for kind, layout, extension in _HDUS
        ],
    )
    obs_index = QTable({card: [header[card] for header in headers] for card in _INDEXED_CARDS}, units=_INDEXED_CARDS)
    for name, kind, table in zip(INDEX_FILES, ("HDU", "OBS"), (hdu_index, obs_index), strict=True):
        index = _table_hdu(table, f"{kind}_INDEX", {"HDUCLAS1": "INDEX", "HDUCLAS2": kind})
        fits.HDUList([fits.PrimaryHDU(), index]).writeto(folder / name, overwrite=True)


def _event_hdus(run: Run, events: Columns) -> tuple[fits.BinTableHDU, fits.BinTableHDU]:
    start, stop = (Time(seconds, format="unix") for seconds in (run.start_s, run.stop_s))
    to_tai_s = float(np.rint(start.unix_tai - run.start_s))
    header: dict[str, Any] = {
        "HDUCLAS1": "EVENTS",
        "RUN_ID": run.obs_id,
        "TELLIST": str(run.tel_id),
        "N_TELS": 1,
        "TSTART": run.start_s + to_tai_s,
        "TSTOP": run.stop_s + to_tai_s,
        **dict(zip(("DATE-OBS", "TIME-OBS", "DATE-END", "TIME-END"), f"{start.iso} {stop.iso}".split(), strict=True)),
        "ONTIME": run.exposure.on_time_s,
        "LIVETIME": run.exposure.live_time_s,
        "DEADC": run.exposure.live_time_s / run.exposure.on_time_s,
        "OBS_MODE": "POINTING",
        "RA_PNT": run.pointing_ra_deg,
        "DEC_PNT": run.pointing_dec_deg,
        "ALT_PNT": run.pointing_alt_deg,
        "AZ_PNT": run.pointing_az_deg,
        "ZEN_PNT": 90 - run.pointing_alt_deg,
        "RADECSYS": "ICRS",
        "EQUINOX": 2000.0,
        "GEOLON": run.site.longitude_deg,
        "GEOLAT": run.site.latitude_deg,
        "ALTITUDE": run.site.height_m,
        "OBJECT": _printable(run.target.name) if run.target else "unknown",
        "CREATOR": _CREATOR,
        "ORIGIN": "iact-assets",
    }
    if run.target:
        header |= {"RA_OBJ": run.target.ra_deg, "DEC_OBJ": run.target.dec_deg}
    order = np.argsort(events["trigger_time"], kind="stable")
    listed = {
        "EVENT_ID": events["event_id"][order],
        "TIME": (events["trigger_time"][order] + to_tai_s) * u.s,
        "RA": events["reco_ra"][order] * u.deg,
        "DEC": events["reco_dec"][order] * u.deg,
        "ENERGY": events["reco_energy"][order] * u.TeV,
        "GAMMANESS": events["gammaness"][order],
    }
    intervals = QTable((run.exposure.intervals_s + to_tai_s) * u.s, names=("START", "STOP"))
    return _table_hdu(QTable(listed), "EVENTS", header), _table_hdu(intervals, "GTI", {"HDUCLAS1": "GTI"})


def _table_hdu(table: QTable, name: str, cards: Mapping[str, Any]) -> fits.BinTableHDU:
    return fits.BinTableHDU(table, header=fits.Header({**_GADF, **cards, **_TIME_REFERENCE}), name=name)


def _printable(text: str) -> str:
    """FITS headers hold only printable ASCII."""
    return text.encode("unicode_escape").decode()
