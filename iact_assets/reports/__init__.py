"""Figures, response functions, exports and the HTML report."""
