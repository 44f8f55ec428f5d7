"""Choosing among terms, and averaging over the choices: `lasso`, `bvs` and `bma`."""
