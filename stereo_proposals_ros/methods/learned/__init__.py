"""The default method: a cascade of small box networks."""
