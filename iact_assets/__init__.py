"""From Cherenkov telescope files to features, neural networks and event lists."""
