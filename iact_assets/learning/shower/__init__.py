"""The default network, which reads the pixels around the shower as a list."""
