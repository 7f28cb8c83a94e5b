"""Networks, the training loop, baselines and refinement."""
