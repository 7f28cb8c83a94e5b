"""What the declarations of SQL views are built from."""

from typing import NamedTuple

from iact_assets.science.columns import EVENT_COLUMNS, IDENTITY_COLUMNS, Column


class View(NamedTuple):
    meaning: str
    columns: dict[str, Column]


def text(meaning: str) -> Column:
    return Column("string", "", meaning)


def count(meaning: str) -> Column:
    return Column("int64", "", meaning)


IMAGE_UID = {"image_uid": IDENTITY_COLUMNS["image_uid"]}
FILE_ID = {"file_id": text("Key of the input file")}
CAMERA = {"camera": text("Telescope type: the same pixel positions and focal length")}
MODEL_ID = {"model_id": text("Key of the model")}
CUT = {"intensity_cut": Column("int32", "p.e.", "Lowest hillas_intensity that the model is for")}
FILE_IDS = FILE_ID | {name: EVENT_COLUMNS[name] for name in ("obs_id", "event_id", "tel_id")}
