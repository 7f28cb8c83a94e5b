"""The only code that knows the paths and SQL of an analysis folder."""
