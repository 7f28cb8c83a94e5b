"""One module per step: what it depends on, and how it is made. Heavy imports wait until work starts."""
