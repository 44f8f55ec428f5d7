"""The default family: a water balance, smooth monthly slopes, and what each region has of its own."""
