import numpy as np
import pytest
from astropy.table import QTable
from astropy.units import cm

from iact_assets.readers.errors import BadFileError
from iact_assets.readers.positions import read_positions

EXPECTED = {1: [-70.5, 52, 0], 2: [35, 65.25, 0], 3: [75, -50, 0]}


def positions_in(tmp_path, text, encoding="utf-8"):
    (tmp_path / "array.csv").write_bytes(text.encode(encoding))
    return {tel_id: at.tolist() for tel_id, at in read_positions(tmp_path / "array.csv").items()}


@pytest.mark.parametrize(
    "text",
    [
        "tel_id,x,y,z\n1,-70.5,52,0\n2,35,65.25,0\n3,75,-50,0",
        "-70.5 52\n35 65.25\n75 -50\n",
        "-70,5 52\n35 65,25\n75 -50\n",
        "1 -70.5 52\n2 35 65.25\n3 75 -50\n",
        "# x y z\n-7.05e+01 52 0  # the first\n35 65.25 0\n\n75 -50 0\n",
        "LST-2, 35, 65.25, 0\nLST-1, \N{MINUS SIGN}70.5, 52, 0\nLST-3, 75, -50, 0\n",
        "Our array;;\r\n;;\r\nName;Y [m];X [m]\r\nAnn;52;-70,5\r\nBen;65,25;35\r\nCy;-50;75\r\n;;\r\n",
        ",tel_id,pos_x,pos_y,note\n0,1,-70.5,52,\n1,2,35,65.25,new\n2,3,75,-50,\n",
        'id\tx (east)\ty (north)\n0\t"-52"\t-70.5\n1\t-65.25\t35\n2\t50\t75\n',
        "name;x;y\n;mm;cm\nTel #1;-70.500,0;5 200,0\nTel #2;35000;6525\nTel #3;75000;-5000\nTotal;39500;6725\n",
        "telescope x [cm] y [cm]\nT1 -7050 5200\nT2 3500 6525\nT3 7500 -5000\n",
        "| tel | x_km | y_km |\n|---|---|---|\n| 1 | -0.0705 | 0.052 |\n| 2 | 0.035 | 0.06525 |\n| 3 | 0.075 | -0.05 |",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_positions_as_people_save_them(text, encoding, tmp_path):
    assert positions_in(tmp_path, text, encoding) == EXPECTED


def test_an_ecsv_table_states_its_units(tmp_path):
    x, y, _ = np.array(list(EXPECTED.values())).T * 100 * cm
    QTable({"telescope_name": ["A", "B", "C"], "position_x": x, "position_y": y}).write(tmp_path / "array.ecsv")
    assert positions_in(tmp_path, (tmp_path / "array.ecsv").read_text()) == EXPECTED


def test_map_coordinates_are_moved_to_the_array(tmp_path):
    text = "easting,northing,altitude\n217600,3185000,2190\n217700,3185060,2180\n"
    assert positions_in(tmp_path, text) == {1: [-30, 50, 10], 2: [30, -50, 0]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows of numbers"),
        ("x,y\n1,\n3,4\n5,6\n", "line 2"),
        ("x,y\n1,2\n3,n/a\n", "line 3 has 'n/a'"),
        ("x;y\n1,200;2.5\n3;4\n", "line 2 has '1,200'"),
        ("x,y\n1,5,2,5\n", "more values than the header"),
        ("id,x,y\n1,0,0\n1,50,0\n", "listed twice"),
        ("lat,lon\n28.76,-17.89\n", "latitudes"),
        ("5 0 0\n19 100 0\n", "numbers or positions"),
        ("-70.5 52 45 12.5\n35 65 32 12.5\n", "4 columns"),
        ("PK\3\4\0\0\0\0", "save it as CSV"),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(text, cause, tmp_path):
    with pytest.raises(BadFileError, match=cause):
        positions_in(tmp_path, text)
