"""Download what a study names and the disk lacks."""
