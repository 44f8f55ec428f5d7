"""From daily weather and yield records to estimates of what warming does to crops."""

__version__ = "0.1.0"
