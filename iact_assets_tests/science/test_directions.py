import astropy.units as u
import numpy as np
from astropy.coordinates import AltAz, SkyCoord
from ctapipe.coordinates import TelescopeFrame
from hypothesis import given
from hypothesis import strategies as st

from iact_assets.science.directions import from_telescope_frame, to_telescope_frame


def test_telescope_frame_is_ctapipes(rng):
    pointing_alt, pointing_az = rng.uniform(20, 85, 50), rng.uniform(0, 360, 50)
    alt, az = pointing_alt + rng.uniform(-4, 4, 50), (pointing_az + rng.uniform(-9, 9, 50)) % 360
    pointing = SkyCoord(alt=pointing_alt * u.deg, az=pointing_az * u.deg, frame=AltAz())
    theirs = SkyCoord(alt=alt * u.deg, az=az * u.deg, frame=AltAz()).transform_to(
        TelescopeFrame(telescope_pointing=pointing)
    )
    ours = to_telescope_frame(alt, az, pointing_alt, pointing_az)
    np.testing.assert_allclose(ours, [theirs.fov_lon.deg, theirs.fov_lat.deg], atol=1e-9)


@given(st.floats(-10, 10), st.floats(-10, 10), st.floats(0, 90), st.floats(0, 360))
def test_there_and_back(lon, lat, pointing_alt, pointing_az):
    alt, az = from_telescope_frame(lon, lat, pointing_alt, pointing_az)
    np.testing.assert_allclose(to_telescope_frame(alt, az, pointing_alt, pointing_az), (lon, lat), atol=1e-9)
