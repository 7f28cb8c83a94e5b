"""The Hillas baselines."""
