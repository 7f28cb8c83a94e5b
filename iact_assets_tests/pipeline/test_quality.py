import numpy as np

from iact_assets_tests.small_analysis import event_arrays


def test_bad_runs_are_marked_and_unusual_ones_flagged(home, rng):
    home.drop("protons.npz", "proton", slice(0, 500))
    images = event_arrays("observed", slice(0, 300))["image"]
    noise_pe = np.median(np.abs(images)) / 0.6745
    changed = {
        "normal": images,
        "dead": images * (np.arange(560) % 5 > 0),
        "moon": images + rng.normal(0, noise_pe, images.shape),
        "lamp": images + rng.normal(0, 3 * noise_pe, images.shape),
    }
    for obs_id, (name, image) in enumerate(changed.items()):
        home.drop(f"{name}.npz", "observed", slice(0, 300), image=image, obs_id=obs_id)
    home.iact("run", "--until", "features")
    query = "SELECT split_part(file_id, '_', 1), is_good, faults, flags FROM run_quality"
    runs = {name: rest for name, *rest in home.rows(query)}
    assert runs.keys() == changed.keys()
    assert runs["normal"] == [True, None, None]
    assert "112 of 560 pixels are dead" in runs["dead"][1]
    assert runs["moon"][0]
    assert "pixel noise" in runs["moon"][2]
    assert not runs["lamp"][0]
    assert "stay out of refinement: 2" in home.iact("status").out
