"""The metrics that stand for a model wherever it is listed."""

from typing import NamedTuple


class Headline(NamedTuple):
    short: str
    title: str
    form: str


HEADLINES = {
    "auc": Headline("AUC", "AUC", "{:.4f}"),
    "background_kept_at_70": Headline("hadrons at 70%", "hadrons kept with 70% of gammas", "{:.2%}"),
    "q_factor": Headline("Q", "Q", "{:.2f}"),
    "energy_error": Headline("energy error", "energy error (68%)", "{:.1%}"),
    "angular_error_deg": Headline("angle/deg", "angular error (68%) / deg", "{:.3f}"),
}
HEADLINE_QUERY = (
    "SELECT model_id, metric, value, uncertainty FROM evaluation WHERE split = 'test' AND binned_by IS NULL"
)
