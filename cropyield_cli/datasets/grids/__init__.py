"""Gridded weather: one module per producer."""
