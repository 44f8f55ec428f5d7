"""Hierarchical models with a random effect for each region: independent, or smooth in space."""
