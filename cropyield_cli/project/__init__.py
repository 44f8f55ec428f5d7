"""Carry the fitted models into each scenario."""
