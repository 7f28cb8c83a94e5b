from dataclasses import replace

import numpy as np
import pytest

from iact_assets.analysis.detection import CountedRun, count_events
from iact_assets.reports.figures import png_bytes
from iact_assets.reports.source_figures import detection_figure, response_figure, sensitivity_figure

pytestmark = pytest.mark.filterwarnings("error")


def test_every_panel_has_labelled_axes(formula_irfs):
    models = {"network": formula_irfs}
    panels = [*response_figure(models).axes[:6], *sensitivity_figure(models, 50).axes]
    assert all("/ TeV" in axes.get_xlabel() and axes.get_ylabel() for axes in panels)


def test_what_was_not_measured_is_left_out(formula_irfs):
    kept = ("max_theta", "n_protons")
    unknown = {name: values if name in kept else values * np.nan for name, values in formula_irfs.performance.items()}
    models = {"network": replace(formula_irfs, response=None, performance=unknown)}
    assert sensitivity_figure(models, 50) is None
    figure = response_figure(models)
    assert [axes.get_title() for axes in figure.axes] == ["Theta cut"]
    assert png_bytes(figure)


def test_a_run_with_no_gamma_like_event_is_drawn(telescope, formula_irfs, rng):
    images = telescope.observe(rng, 5, 0)
    run = telescope.run_of(images)
    detection = CountedRun(run, telescope.source, 1 / 3, *count_events([], telescope.source, formula_irfs.cuts)).tally()
    assert detection.totals()["significance"] == 0
    assert png_bytes(detection_figure(detection, formula_irfs.cuts))
