"""Refining a trained model on observed runs, and the gate that decides whether the result is used."""
