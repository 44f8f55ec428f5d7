"""The statistics: arrays in, frozen results out."""
