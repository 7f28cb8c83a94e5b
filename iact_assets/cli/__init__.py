"""The iact command."""
