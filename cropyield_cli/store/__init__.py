"""The output folder: what is in it, where that came from, and how it is replaced safely."""
