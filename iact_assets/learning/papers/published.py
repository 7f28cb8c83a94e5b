"""The papers' own figures, on their own data, for setting beside ours."""

from typing import Any

_CTA_METRICS = ("accuracy", "recall", "precision", "f1")
_CTA_TABLE = {
    ("validation", "supervised"): (0.88, 0.85, 0.82, 0.82),
    ("validation", "self-trained"): (0.90, 0.92, 0.85, 0.85),
    ("validation", "control"): (0.91, 0.90, 0.83, 0.87),
    ("application", "supervised"): (0.81, 0.76, 0.70, 0.73),
    ("application", "self-trained"): (0.83, 0.87, 0.69, 0.77),
    ("application", "control"): (0.85, 0.89, 0.73, 0.80),
}
_PUBLISHED: dict[tuple[str | None, ...], float] = {
    ("taiga", "separation", "cleaned, rotations", "validation", "accuracy"): 0.90,
    ("cta", "validation", "self-trained", None, "alpha"): 0.9,
    ("cta", "application", "self-trained", None, "alpha"): 0.9,
    **{
        ("cta", *key, "test", metric): value
        for key, values in _CTA_TABLE.items()
        for metric, value in zip(_CTA_METRICS, values, strict=True)
    },
}


def published_value(paper: str, row: dict[str, Any]) -> float | None:
    key = (paper, row["experiment"], row["model"], row["split"], row["metric"])
    return None if row["binned_by"] else _PUBLISHED.get(key)
