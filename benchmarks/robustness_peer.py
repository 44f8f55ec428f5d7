"""The six regressions by pyfixest, from the rows that cropyield fitted. Prints their times, estimates and errors."""

import json
import sys
import time
from pathlib import Path

import pandas as pd
import pyfixest

TRENDS = " + i(group, t) + i(group, t2) | region"
MODELS = {
    "trends": (TRENDS, "group"),
    "state-years": (" | region + group^year", "group"),
    "since-2000": (" + i(group, t) | region", "group"),
    "south": (TRENDS, "year"),
    "by-climate": (" + edd_climate + edd_year" + TRENDS, "year"),
    "long-run": (" | group", "group"),
}


def main(folder: Path, repeats: int) -> None:
    results = {}
    for name, (rest, cluster) in MODELS.items():
        rows = pd.read_parquet(folder / f"{name}.parquet")
        decades = (rows["year"] - rows["year"].mean()) / 10
        rows = rows.assign(t=decades, t2=decades**2, precip2=rows["precip^2"] / 1e4)
        rows = rows.astype({"region": "category", "group": "category"})
        weights, seconds = "weight" if rows["weight"].nunique() > 1 else None, []
        for _ in range(repeats + 1):
            started = time.process_time()
            formula = "response ~ gdd + edd + precip + precip2" + rest
            fit = pyfixest.feols(formula, rows, {"CRV1": cluster}, weights=weights, fixef_rm="none", lean=True)
            estimate, error = fit.coef()["edd"], fit.se()["edd"]
            seconds.append(time.process_time() - started)
        results[name] = {"seconds": seconds[1:], "estimate": estimate, "sd": error}
    print(json.dumps(results))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
