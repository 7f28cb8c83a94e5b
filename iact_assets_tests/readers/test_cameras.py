import gzip

import pytest

from iact_assets.readers.cameras import read_camera
from iact_assets.readers.errors import BadFileError


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cameras/CHEC.camgeom.fits.gz", ("CHEC", 2048, "square", 2.15)),
        ("cameras/LSTCam.camgeom.fits.gz", ("LSTCam", 1855, "hexagon", 29.30565)),
        ("cameras/TAIGA-560.txt", ("TAIGA", 560, "hexagon", 4.75)),
        ("cameras/TAIGA-595.txt", ("TAIGA-595", 595, "hexagon", 4.75)),
        ("taiga/observed_2017-10-28.npz", ("TAIGA", 560, "hexagon", 4.75)),
        ("lstchain/gamma_old.dl1.h5", ("LSTCam", 1855, "hexagon", 29.30565)),
    ],
)
def test_geometry_and_event_files(name, expected, real_file):
    camera = read_camera(real_file(name))
    assert (camera.name, camera.n_pixels, camera.pixel_shape, camera.effective_focal_length_m) == expected
    assert read_camera(real_file(name), focal_length_m=9).effective_focal_length_m == 9


def test_an_unknown_camera_needs_a_focal_length(real_file, tmp_path):
    path = tmp_path / "new.fits"
    path.write_bytes(
        gzip.decompress(real_file("cameras/FACT.camgeom.fits.gz").read_bytes()).replace(b"'FACT", b"'MINE")
    )
    with pytest.raises(BadFileError, match="none is known for MINE"):
        read_camera(path)
    assert read_camera(path, 5).n_pixels == 1440
