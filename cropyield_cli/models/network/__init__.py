"""The dynamic Gaussian Bayesian network. Node `lag * variables + variable` is a variable `lag` years ago."""
