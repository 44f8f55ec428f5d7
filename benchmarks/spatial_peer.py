"""Runs in the peer's environment: nutpie on the row-level county-intercepts model, and ArviZ as the judge of draws."""

import json
import sys
import time

import arviz
import numpy as np

DRAWS = 2000
WARM_UP = 400


def sample(panel_file: str, output: str) -> None:
    """Written to suit NUTS: regressors centred within counties and orthonormal by block, and centred county effects."""
    import nutpie
    import pymc as pm

    panel = np.load(panel_file)
    region, y = panel["region"], panel["y"]
    group, years = panel["group"][region], (panel["year"] - 1980) / 38
    counts, groups = np.bincount(region), group.max() + 1

    def split(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means = np.column_stack([np.bincount(region, column) / counts for column in columns.T])
        return means, columns - means[region]

    def whitener(columns: np.ndarray) -> np.ndarray:
        return np.linalg.inv(np.linalg.qr(columns, mode="r"))

    term_means, terms = split(panel["terms"])
    time_means, times = split(np.column_stack([years, years**2]))
    to_slopes, to_trends = whitener(terms), np.array([whitener(times[group == at]) for at in range(groups)])
    centre, term_means = term_means.mean(axis=0), (term_means - term_means.mean(axis=0)) @ to_slopes
    times = np.einsum("ij,ijk->ik", times, to_trends[group])
    time_means = np.einsum("ij,ijk->ik", time_means, to_trends[panel["group"]])

    with pm.Model() as model:
        slope, trend = pm.Flat("slope", shape=4), pm.Flat("trend", shape=(2, groups))
        tau2, sigma2 = (pm.InverseGamma(name, 0.2, 0.2, initval=300) for name in ("tau2", "sigma2"))
        between = pm.Flat("intercept") + term_means @ slope
        between += sum(time_means[:, power] * trend[power][panel["group"]] for power in range(2))
        mean = pm.Normal("mean", between, tau2**0.5)
        within = (terms @ to_slopes) @ slope + sum(times[:, power] * trend[power][group] for power in range(2))
        pm.Normal("y", mean[region] + within, sigma2**0.5, observed=y)
    compiled = nutpie.compile_pymc_model(model, backend="numba")
    started = time.process_time()
    trace = nutpie.sample(compiled, draws=DRAWS, tune=WARM_UP, chains=1, cores=1, seed=0, progress_bar=False)
    seconds = time.process_time() - started

    drawn = {name: values.to_numpy()[0] for name, values in trace.posterior.items()}
    slopes, trends = drawn["slope"] @ to_slopes.T, np.einsum("gjk,dkg->dgj", to_trends, drawn["trend"])
    level = drawn["mean"] - drawn["slope"] @ term_means.T - (slopes @ centre)[:, None]
    level -= np.einsum("rk,dkr->dr", time_means, drawn["trend"][..., panel["group"]])
    columns = [slopes, trends.reshape(DRAWS, -1), level, drawn["sigma2"], drawn["tau2"]]
    np.savez(output, draws=np.column_stack([*columns, drawn["intercept"] - slopes @ centre]))
    print(seconds)


def judge(draws_file: str) -> None:
    draws = np.load(draws_file)["draws"]
    sizes = arviz.ess(arviz.convert_to_dataset(draws[None]), method="bulk")["x"]
    figures = {"draws": len(draws), "ess": sizes.min(), "edd": draws[:, 1].mean()}
    print(json.dumps({name: float(value) for name, value in figures.items()}))


if __name__ == "__main__":
    {"sample": sample, "judge": judge}[sys.argv[1]](*sys.argv[2:])
