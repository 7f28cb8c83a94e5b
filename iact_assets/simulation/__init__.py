"""Air showers, optics and camera response."""
