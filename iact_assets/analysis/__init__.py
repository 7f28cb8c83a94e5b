"""Runs, live time, cuts, response and detection. Physics, no drawing."""
