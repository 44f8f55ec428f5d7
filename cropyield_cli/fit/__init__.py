"""Fit each model, and test it on years that it has not seen."""
