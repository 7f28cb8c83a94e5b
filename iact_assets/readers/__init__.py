"""One outside file format per module, each yielding batches in our units."""
