"""The two papers' convolutional networks, on square grids."""
