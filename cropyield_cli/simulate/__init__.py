"""Simulated studies with a known truth, in the layouts of the real producers."""
