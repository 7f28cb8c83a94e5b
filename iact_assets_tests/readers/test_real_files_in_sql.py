"""From the command line to the SQL views, against what other software made of the same files."""

import h5py
import numpy as np

from iact_assets.readers.hdf5_tables import tables_in
from iact_assets.science.columns import PARAMETER_COLUMNS


def test_ctapipes_masks_and_parameters_come_out_of_sql(home, real_file, stored_rows):
    dl1 = real_file("ctapipe/proton_run202.v7.6.dl1.h5")
    home.iact("run", real_file("simtel/proton_run202.simtel.zst"), dl1, "--until", "features")
    with h5py.File(dl1) as file:
        images = [row for table in tables_in(file, "dl1/event/telescope/images").values() for row in table.read()]
    masks = {(row["event_id"], row["tel_id"]): np.flatnonzero(row["image_mask"]).tolist() for row in images}
    ours = home.rows("SELECT event_id, tel_id, list_sort(pixel_id) FROM cleaned_events ORDER BY ALL")
    assert ours == sorted((*key, pixels) for key, pixels in masks.items() if pixels)

    names = [name for name in PARAMETER_COLUMNS if not name.startswith("timing")]
    features = np.array(home.rows(f"SELECT {', '.join(names)} FROM hillas_features ORDER BY event_id, tel_id"), float)
    theirs = stored_rows(dl1, "parameters")
    np.testing.assert_allclose(features, theirs[np.isfinite(theirs["hillas_intensity"])][names].tolist(), 1e-5, 1e-5)


def test_lstchains_cleaning_is_one_setting_away(home, real_file, stored_rows):
    path = real_file("lstchain/gamma.dl1.h5")
    home.configure('[cleaning]\nmethod = "lstchain"\n')
    home.iact("run", path, "--until", "features")
    sizes_pe = home.rows("SELECT hillas_intensity FROM hillas_features ORDER BY event_id")
    np.testing.assert_allclose(np.ravel(sizes_pe), stored_rows(path, "parameters")["intensity"], 1e-6)


def test_event_uid_groups_an_arrays_images(home, real_file):
    home.iact("run", real_file("ctapipe/proton_run202.v7.6.dl1.h5"), "--until", "features")
    groups = "SELECT list(image_uid ORDER BY tel_id) FROM hillas_features GROUP BY {} ORDER BY ALL"
    events = home.rows(groups.format("event_uid"))
    assert events == home.rows(groups.format("obs_id, event_id"))
    assert max(len(images) for (images,) in events) > 1
