"""The outcome of an analysis step whose inputs lack something."""


class MissingInputError(Exception):
    """Says what cannot be made, and why. Callers pass the sentence on and make the rest."""
