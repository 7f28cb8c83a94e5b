import subprocess
import sys

import numpy as np
import pytest
from astropy import units as u
from astropy.coordinates import AltAz, EarthLocation, SkyCoord
from astropy.time import Time
from ctapipe.coordinates import TelescopeFrame

from iact_assets.analysis.sky import offline_astropy, sky_coordinates
from iact_assets.science.file_facts import Site

LA_PALMA = Site(-17.89, 28.76, 2200.0)


def random_events(rng, n, start_s):
    return {
        "reco_fov_lon": rng.uniform(-4, 4, n).astype(np.float32),
        "reco_fov_lat": rng.uniform(-4, 4, n).astype(np.float32),
        "pointing_alt": rng.uniform(20, 90, n),
        "pointing_az": rng.uniform(0, 360, n),
        "trigger_time": start_s + rng.uniform(0, 30_000, n),
    }


@pytest.mark.parametrize("site", [LA_PALMA, Site(16.5, -23.27, 1800.0)])
@pytest.mark.parametrize("start_s", [1.6e9, 2.5e9], ids=["2020", "past the IERS table"])
def test_matches_ctapipe_and_astropy(rng, site, start_s):
    events = random_events(rng, 200, start_s)
    ours = sky_coordinates(events, site)
    with offline_astropy():
        location = EarthLocation.from_geodetic(site.longitude_deg, site.latitude_deg, site.height_m)
        horizon = AltAz(obstime=Time(events["trigger_time"], format="unix"), location=location)
        pointing = SkyCoord(alt=events["pointing_alt"] * u.deg, az=events["pointing_az"] * u.deg, frame=horizon)
        frame = TelescopeFrame(telescope_pointing=pointing)
        theirs = SkyCoord(events["reco_fov_lon"] * u.deg, events["reco_fov_lat"] * u.deg, frame=frame)
        theirs = SkyCoord(theirs.frame.transform_to(horizon))
        np.testing.assert_allclose(ours["reco_alt"], theirs.alt.deg, atol=1e-5)
        assert theirs.icrs.separation(SkyCoord(ours["reco_ra"], ours["reco_dec"], unit="deg")).arcsec.max() < 1


def test_missing_inputs_leave_only_what_needs_them_unknown(rng):
    events = random_events(rng, 4, 1.6e9)
    events["trigger_time"][1:3] = np.nan, 1.6e18
    events["pointing_az"][3] = np.nan
    sky = sky_coordinates(events, LA_PALMA)
    assert np.isfinite(sky["reco_alt"]).tolist() == [True, True, True, False]
    assert np.isfinite(sky["reco_ra"]).tolist() == [True, False, False, False]
    assert np.isnan(sky_coordinates(events, None)["reco_dec"]).all()
    del events["reco_fov_lon"]
    assert all(np.isnan(values).all() for values in sky_coordinates(events, LA_PALMA).values())


def test_astropy_is_not_imported_without_times():
    code = """
import sys, numpy
from iact_assets.analysis.sky import Site, sky_coordinates
sky_coordinates({"trigger_time": numpy.full(3, numpy.nan)}, Site(0, 0, 0))
sys.exit("astropy" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
