"""pyfixest on resamples of the years, each given as weights. Prints the CPU seconds of each repeat."""

import sys
import time

import numpy as np
import pandas as pd
import pyfixest

rows, resamples, repeats = pd.read_csv(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
formula = f"y ~ {' + '.join(rows.filter(regex='^[xt]'))} | region"
year, years = pd.factorize(rows["year"])
rng = np.random.default_rng(0)


def refit() -> None:
    weight = np.bincount(rng.integers(len(years), size=len(years)), minlength=len(years))[year]
    pyfixest.feols(formula, rows.assign(weight=weight)[weight > 0], weights="weight", vcov="iid", lean=True)


refit()
for _ in range(repeats):
    started = time.process_time()
    for _ in range(resamples):
        refit()
    print(time.process_time() - started, end=" ")
