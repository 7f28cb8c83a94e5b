"""The nightly rounds on observed runs."""
