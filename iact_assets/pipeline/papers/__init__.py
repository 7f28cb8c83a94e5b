"""Running the papers' experiments on simulated images or on an analysis's own."""
