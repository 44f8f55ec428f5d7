"""Artifacts that several stages read, as the types that the models use."""
