import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from iact_assets.science.images import ImageSet, empty_images
from iact_assets.science.known_cameras import taiga_camera
from iact_assets.science.outcomes import Outcome
from iact_assets.science.processing import ProcessedBatch
from iact_assets.science.repeats import RepeatFilter


@given(st.lists(st.lists(st.integers(0, 60), max_size=25), max_size=12))
def test_each_key_passes_once_at_its_first_place(batches):
    repeats, passed = RepeatFilter(), []
    for keys in batches:
        columns = {"image_uid": np.array(keys, np.int64)}
        kept = ImageSet(taiga_camera(), empty_images(len(keys)), columns)
        result = repeats.apply(ProcessedBatch(kept, columns, np.zeros(len(keys), np.uint8)))
        assert np.sum(result.outcome == Outcome.DUPLICATE) == len(keys) - len(result.kept)
        passed += result.kept.columns["image_uid"].tolist()
    assert passed == list(dict.fromkeys(key for keys in batches for key in keys))
