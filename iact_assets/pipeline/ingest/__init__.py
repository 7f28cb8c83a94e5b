"""From input files to stored images and features."""
