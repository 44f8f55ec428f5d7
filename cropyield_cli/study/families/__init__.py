"""The settings of each model family."""
