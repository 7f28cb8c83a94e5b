import shutil

import astropy.units as u
import h5py
import numpy as np
import pytest
from astropy.coordinates import AltAz, EarthLocation, SkyCoord
from astropy.time import Time
from astropy.utils import iers

from iact_assets.readers import ctapipe_pointing
from iact_assets.readers.hdf5_tables import find_table

START = 1_650_000_000.0
TRIGGERS, TRACK = "dl1/event/subarray/trigger", "dl1/monitoring/telescope/pointing/tel_001"
BLOCKS, RUNS = "configuration/observation/observation_block", "configuration/simulation/run"
LA_PALMA = EarthLocation.from_geodetic(-17.89, 28.76, 2200)


def mjd(seconds):
    return (START + np.asarray(seconds, float)) / 86400 + 40587


def events_at(made, times_mjd, obs_id=1):
    event_id = np.arange(len(times_mjd))
    made.table(TRIGGERS, obs_id=obs_id, event_id=event_id, time=times_mjd, event_type=32)
    made.images(obs_id=obs_id, event_id=event_id)


def block(made, frame, lon, lat, mode):
    pointing = {"subarray_pointing_lon": lon, "subarray_pointing_lat": lat, "subarray_pointing_frame": frame}
    table = made.table(BLOCKS, obs_id=1, sb_id=4, **pointing)
    table.attrs["subarray_pointing_lon_UNIT"] = table.attrs["subarray_pointing_lat_UNIT"] = "deg"
    made.table("configuration/observation/scheduling_block", sb_id=4, pointing_mode=mode)
    for axis, metres in zip("xyz", LA_PALMA.geocentric, strict=True):
        made["configuration/instrument/subarray/layout"].attrs[f"reference_itrs_{axis}"] = metres.value


@pytest.mark.parametrize("silence", ["rows", "nan", "marker"])
@pytest.mark.parametrize("most_points", [10, 200_000])
def test_pointing_is_known_only_where_the_drive_reported(silence, most_points, made, read, monkeypatch):
    monkeypatch.setattr(ctapipe_pointing, "_MAX_TRACK_POINTS", most_points)
    seconds = np.arange(100, 1101.0, 2)
    alt, is_silent = np.radians(50 + seconds / 1000), (seconds > 400) & (seconds < 800)
    alt[is_silent] = -1 if silence == "marker" else np.nan
    rows = ~is_silent if silence == "rows" else slice(None)
    with made:
        events_at(made, mjd([99, 100, 301, 600, 1100, 1101]))
        made.table(TRACK, time=mjd(seconds[rows]), altitude=alt[rows], azimuth=1.0)
        block(made, 1, 83.6, 22.0, mode=0)
    expected = [np.nan, 50.1, 50.301, np.nan, 51.1, np.nan]
    np.testing.assert_allclose(read(made.path).column("pointing_alt"), expected, atol=1e-6)


def test_one_report_does_not_stand_for_a_run(made, read):
    with made:
        events_at(made, mjd([0, 60]))
        made.table(TRACK, time=mjd([0]), altitude=np.radians(50), azimuth=1.0)
    np.testing.assert_allclose(read(made.path).column("pointing_alt"), [50, np.nan])


@pytest.mark.parametrize("marker", [0.0, 40587.0, -1.0, 1e9, np.inf])
def test_a_time_that_is_no_date_is_unknown(marker, made, read):
    with made:
        events_at(made, [marker, *mjd([0, 1]), marker])
    np.testing.assert_allclose(read(made.path).column("trigger_time") - START, [np.nan, 0, 1, np.nan], atol=1e-5)


@pytest.mark.parametrize("frame", ["icrs", "galactic"])
def test_a_block_on_the_sky_gives_the_pointing_that_astropy_gives(frame, made, read):
    target, seconds = SkyCoord(200 * u.deg, 30 * u.deg), np.array([-10_000, -9_400, -8_800])
    stated = target.transform_to(frame).spherical
    with made:
        events_at(made, [*mjd(seconds), 0.0])
        block(made, 1 if frame == "icrs" else 2, stated.lon.deg, stated.lat.deg, mode=0)
    with iers.conf.set_temp("auto_download", False):
        theirs = target.transform_to(AltAz(obstime=Time(START + seconds, format="unix"), location=LA_PALMA))
    contents = read(made.path)
    assert theirs.alt.deg.min() > 20
    np.testing.assert_allclose(contents.column("pointing_alt"), [*theirs.alt.deg, np.nan], atol=0.004)
    np.testing.assert_allclose(contents.column("pointing_az"), [*theirs.az.deg, np.nan], atol=0.01)


@pytest.mark.parametrize(("mode", "alt"), [(1, 70), (-1, 70), (0, np.nan)])
def test_a_horizontal_block_holds_unless_the_telescope_tracks(mode, alt, made, read):
    with made:
        events_at(made, mjd([0, 600]))
        block(made, 0, 180.0, 70.0, mode)
    np.testing.assert_allclose(read(made.path).column("pointing_alt"), alt)


def test_merged_simulations_with_overlapping_clocks_keep_their_own_pointing(made, read):
    aims = {
        f"{end}_{angle}": np.radians(deg) for end in ("min", "max") for angle, deg in [("alt", 70), ("az", [0, 180])]
    }
    thrown = dict.fromkeys(("energy_range_min", "spectral_index", "min_viewcone_radius", "max_viewcone_radius"), 1.0)
    with made:
        events_at(made, mjd([0, 10, 20, 5, 15, 25]), obs_id=np.repeat([1, 2], 3))
        made.table(TRACK, time=mjd([0, 5]), altitude=np.radians(69.6), azimuth=np.radians([0, 180]))
        runs = made.table(
            RUNS,
            obs_id=[1, 2],
            num_showers=9,
            shower_reuse=1,
            energy_range_max=9.0,
            max_scatter_range=9.0,
            **aims,
            **thrown,
        )
        runs.attrs.update({f"{name}_UNIT": "rad" for name in aims})
        made.table(
            "simulation/event/subarray/shower",
            obs_id=np.repeat([1, 2], 3), event_id=np.arange(6), true_energy=1.0, true_shower_primary_id=0,
        )  # fmt: skip
    contents = read(made.path)
    np.testing.assert_allclose(contents.column("pointing_az"), np.repeat([0, 180], 3))
    assert [run.pointing_deg for run in contents.info.productions] == [(69.6, 0), (69.6, 180)]


def test_lstchains_markers_for_a_missing_pointing_or_time(read, real_file, tmp_path):
    path = shutil.copyfile(real_file("lstchain/observed_run2008.dl1.h5"), tmp_path / "run.h5")
    with h5py.File(path, "a") as file:
        rows = find_table(file, name := "dl1/event/telescope/parameters/LST_LSTCam").read()
        rows["alt_tel"][:3], rows["trigger_time"][3:6] = [-np.pi / 2, 0, -1], [-1, 37, 1.8e10]
        del file[name]
        file[name] = rows
    contents = read(path)
    for name, expected in (("pointing_alt", [0, 1, 2]), ("pointing_az", [0, 1, 2]), ("trigger_time", [3, 4, 5])):
        assert np.flatnonzero(np.isnan(contents.column(name))).tolist() == expected
