"""Plans steps, runs their tasks, and publishes the results."""
