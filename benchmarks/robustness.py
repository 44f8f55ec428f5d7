"""The six regressions of a robustness table, with clustered errors, beside pyfixest on the same rows.

Both are timed in CPU seconds inside a warm process, as the median of a few runs. cropyield's time includes making the
terms and the differences, which pyfixest is given, and the jackknife that screens them. The last column adds what
pyfixest does not make: 1,000 draws of every region's level and trend, and the model of the yearly shocks.
"""

import json
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.harness import (
    REPEATS,
    Median,
    cpu_seconds,
    measure,
    print_table,
    python_peer,
    reference_folder,
    scratch,
)
from cropyield_cli.models.families import fit_family
from cropyield_cli.models.long_differences import Differences
from cropyield_cli.models.panel import Floats, Panel
from cropyield_cli.models.posterior import fitted_rows
from cropyield_cli.models.regression import Regression
from cropyield_cli.models.robust_errors import RobustCovariance
from cropyield_cli.study.families import AnyModel
from tests.panels import fit_options, robustness_models


def estimates_and_errors(panel: Panel, settings: AnyModel) -> dict[str, Floats]:
    if settings.family == "long-differences":
        differences = Differences.of(panel, settings, fit_options())
        moments, covariance = differences.moments, differences.covariance
    else:
        regression = Regression.for_terms(panel, settings, fit_options())
        moments, covariance = regression.moments, RobustCovariance.of(regression, settings.errors)
    slopes = moments.whole.least_squares()[0] / moments.scale
    return {"estimate": slopes} | covariance.columns(slopes)


def main() -> None:
    folder, models = scratch("robustness"), robustness_models(reference_folder())
    for name, (settings, panel) in models.items():
        fit = fit_family(panel, settings, fit_options())
        design = fit.posterior.design
        rows = fit.tables.get("panel", fitted_rows(panel, design.names, design.matrix(panel.weather)))
        rows.to_parquet(folder / f"{name}.parquet")
    peer = python_peer("pyfixest", "pyfixest", "pyarrow")
    script = Path(__file__).with_name("robustness_peer.py")
    # Both get one BLAS thread, as every run of ours does: idle threads would count as CPU time.
    theirs = json.loads(measure(["env", "OPENBLAS_NUM_THREADS=1", peer, script, folder, REPEATS]).stdout)
    threadpool_limits(1)

    times, gaps = {}, []
    for name, (settings, panel) in models.items():
        ours, whole = (
            partial(estimates_and_errors, panel, settings),
            partial(fit_family, panel, settings, fit_options(0, 1000)),
        )
        times[name] = Median(theirs[name]["seconds"]), cpu_seconds(ours), cpu_seconds(whole)
        gaps += [abs(ours()[what][1] / theirs[name][what] - 1) for what in ("estimate", "sd")]
    times["all six"] = tuple(map(sum, zip(*times.values(), strict=True)))
    print_table(
        ["Model", "pyfixest, s", "cropyield, s", "Times as fast", "With draws and shocks"],
        [
            [name, f"{it[0]:.3f}", f"{it[1]:.4f}", *(f"{it[0] / own:.1f}" for own in it[1:])]
            for name, it in times.items()
        ],
    )
    print(f"The largest relative difference in the estimate or error of edd is {max(gaps):.0e}.")


if __name__ == "__main__":
    main()
