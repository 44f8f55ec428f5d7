"""How often the intervals of `lasso`, `bvs`, `bma` and `dbn` hold a simulated truth, and `dbn` supports a false arc."""

import argparse
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

import cropyield_cli
from benchmarks.harness import print_table, reference_folder, scratch
from cropyield_cli.models.families import fit_family
from cropyield_cli.models.network.family import fit_network
from cropyield_cli.models.panel import Floats, Panel, Weather
from cropyield_cli.models.posterior import Parameters, Posterior
from cropyield_cli.models.uncertainty import interval
from cropyield_cli.study.families.least_squares import OlsModel
from cropyield_cli.study.families.selection import BmaModel, BvsModel, LassoModel
from tests.models.network.simulated import TRENDS, panel_of, settings, trending_series
from tests.panels import corn_belt_panel, fit_options

M4 = {"by": "month", "interactions": True}
SELECTING = {"ols": OlsModel, "lasso": LassoModel, "bvs": BvsModel, "bma": BmaModel}
VARIABLES = ["rain", "heat", "sun", "damp", "wind"]
EFFECTS = (0, 0.3, 0.5, 1)


def network_run(trend: str, effect: float, seed: int) -> dict[str, float]:
    """One region's 31 years, in which yield gains `effect` standard deviations for one of the first variable."""
    values = trending_series(np.random.default_rng(seed), trend, years=31, variables=1 + len(VARIABLES))
    values[..., 0] += effect * (values[..., 1] - values[..., 1].mean())
    fit = fit_network(panel_of(values, VARIABLES), settings(variables=VARIABLES), fit_options(seed, draws=1000))
    assert fit.support
    cause = fit.network.model.names.index(VARIABLES[0])
    true_arc = np.arange(len(fit.network.graph)) == (cause if effect else -1)
    lower, upper = interval(fit.posterior.draws.slopes)
    supported, by_shifts = fit.support.supported[0], fit.support.beats_chance[0]
    return {
        "false": supported[~true_arc].any(),
        "false by shifts": by_shifts[~true_arc].any(),
        "found": supported[true_arc].any(),
        "found by shifts": by_shifts[true_arc].any(),
        "held": lower[cause - 1] <= effect <= upper[cause - 1],
        "width": upper[cause - 1] - lower[cause - 1],
        "points": (lower == upper).any(),
    }


def network_rows(runs: int) -> Iterator[list[object]]:
    for trend in TRENDS:
        for effect in EFFECTS:
            found = pd.DataFrame([network_run(trend, effect, seed) for seed in range(runs)])
            count = found.sum().astype(int)
            true_arc = f"{count['found']} ({count['found by shifts']})" if effect else ""
            false_arc = f"{count['false']} ({count['false by shifts']})"
            yield [trend, effect, false_arc, true_arc, count["held"], f"{found['width'].mean():.2f}", count["points"]]


def corn_belt() -> tuple[Panel, Weather, Floats]:
    """Every third county's panel, its weather 2 °C warmer, and the default model's (year, region) held-out errors."""
    reference = reference_folder()
    results = cropyield_cli.run(reference / "studies/corn-belt-default.yaml", output=scratch("families"), until="fit")
    panel = corn_belt_panel(reference)
    panel = panel.take(panel.weather.region % 3 == 0)
    rows = pd.MultiIndex.from_arrays([np.array(panel.places.ids)[panel.weather.region], panel.weather.year])

    def weather(table: str) -> Weather:
        wide = results[table].pivot(index=["region", "year"], columns="month").loc[rows]
        columns = {name: wide[name].to_numpy(float) for name in ("dd_10", "dd_29", "precip", "days")}
        return replace(panel.weather, by_period=columns)

    held_out = results["fit/default/predictions"].pivot(index="region", columns="year")
    errors = np.log((held_out["observed"] / held_out["predicted"]).astype(float)).reindex(panel.places.ids)
    warmer = weather("exposure/scenarios/plus-2c/observed")
    return replace(panel, weather=weather("exposure/observed")), warmer, errors.fillna(errors.mean()).to_numpy().T


def change_pct(posterior: Posterior, panel: Panel, warmer: Weather) -> Floats:
    """(1 + draw,) in the area-weighted mean yield, at the last year's technology: the estimate, then its draws."""
    every = Parameters.stack([posterior.estimate, posterior.draws])
    level = every.technology(posterior.timeline, panel.years[-1])[:, panel.weather.region]
    now, then = (
        np.exp(level + every.slopes @ posterior.design.matrix(it).T) @ panel.area for it in (panel.weather, warmer)
    )
    return 100 * (then / now - 1)


def selection_rows(runs: int) -> Iterator[list[object]]:
    """M4's real fit is the truth. Each run adds the real errors, with their years shuffled and given random signs."""
    panel, warmer, errors = corn_belt()
    real = fit_family(panel, OlsModel(family="ols", terms=M4), fit_options(draws=100)).posterior
    truth, expected = change_pct(real, panel, warmer)[0], real.expected(panel.weather)
    for family, model in SELECTING.items():
        found = []
        for seed in range(runs):
            rng = np.random.default_rng(seed)
            noise = rng.permutation(errors) * rng.choice([-1, 1], (len(errors), 1))
            simulated = replace(panel, response=expected + noise[panel.year_index, panel.weather.region])
            fit = fit_family(simulated, model(family=family, terms=M4), fit_options(seed, draws=200, final=False))
            changes = change_pct(fit.posterior, panel, warmer)
            found.append([changes[0], *interval(changes[1:])])
        change, lower, upper = np.transpose(found)
        held = np.count_nonzero((lower <= truth) & (truth <= upper))
        yield [
            family,
            held,
            f"{truth:.1f}",
            f"{change.mean() - truth:+.1f}",
            f"{change.std():.1f}",
            f"{(upper - lower).mean():.1f}",
        ]


def main(runs: int = 100) -> None:
    print(f"Simulated: `dbn` on one region, 31 years and five unrelated variables; counts of {runs} runs.")
    print("In brackets: by the shifted null alone. Effects and widths are in standard deviations of the noise.\n")
    supported = ["A false arc is supported", "The true arc is supported"]
    print_table(
        ["Trend", "Effect", *supported, "Effect held", "Mean width", "Intervals of no width"], network_rows(runs)
    )
    print(f"Simulated yields on real Corn Belt weather, at +2 °C; {runs} runs.\n")
    print_table(
        ["Family", "Truth held", "Truth, %", "Mean error", "Sd of estimates", "Mean width"], selection_rows(runs)
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    main(parser.parse_args().runs)
