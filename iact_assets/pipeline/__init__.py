"""The steps of the analysis, and what is out of date. Shared by the assets and the command line."""
