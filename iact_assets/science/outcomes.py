"""What can become of an image that was read."""

from enum import IntEnum


class Outcome(IntEnum):
    """The numbers are stored on disk."""

    KEPT = 0
    CALIBRATION = 1
    UNKNOWN_TYPE = 2
    CLEANING = 3
    INVALID = 4
    DUPLICATE = 5

    @property
    def count_column(self) -> str:
        """Its column in the `files` view."""
        return "n_kept" if self is Outcome.KEPT else f"n_dropped_{self.name.lower()}"


OUTCOME_MEANINGS = {
    Outcome.KEPT: "Images that are in hillas_features",
    Outcome.CALIBRATION: "Pedestal, flat-field and other calibration events",
    Outcome.UNKNOWN_TYPE: "Events tagged neither as showers nor as calibration",
    Outcome.CLEANING: "Images with fewer than 3 pixels after cleaning",
    Outcome.INVALID: "Images with impossible charges, peak times or labels, or unusable parameters",
    Outcome.DUPLICATE: "Images that are counted under another row or file",
}
