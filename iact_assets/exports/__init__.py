"""Files for other programs: DL2 and DL3."""
