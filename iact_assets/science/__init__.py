"""Cameras, cleaning, image parameters, grids, splits and metrics: arrays in, arrays out."""
