"""The training loop and inference, for any network on any device."""
