"""From labelled images to champions and their predictions."""
