"""Each function here draws one figure from plain tables."""
