"""The findings in plain sentences, made from the numbers."""

import math
from collections.abc import Iterator

import pandas as pd

from cropyield_cli.errors import listing
from cropyield_cli.report import wording
from cropyield_cli.report.blocks import Block
from cropyield_cli.report.results import Results
from cropyield_cli.report.wording import counted, signed

FAR_OUTSIDE = 0.1
LOW_COVERAGE = 0.85


def blocks(results: Results) -> Iterator[Block]:
    yield _accuracy(results)
    yield _calibration(results)
    for model in results.by_model("strengths"):
        yield f"{model}: {results.stamp(f'fit/{model}/arcs')['finding']}"
    for year in results.table(f"fit/{results.best}/outlook_totals").tail(1).itertuples():
        yield (
            f"For {year.year}, with {year.observed_share:.0%} of the season observed, {results.best} expects a mean "
            f"yield of {year.predicted:,.4g} {results.unit} (95% interval {year.lower:,.4g} to {year.upper:,.4g})."
        )
    for scenario, rows in results.summary.groupby("scenario", sort=False):
        yield _projection(results, str(scenario), rows.set_index("model"))
    if len(results.summary):
        yield (
            "These projections hold today's response to weather fixed. They leave out the effect of more CO₂ on "
            "growth, adaptation such as new varieties, planting dates or irrigation, and crops moving to other places."
        )
    if results.left_out:
        yield f"Not in this report, because they are out of date or not made yet: {listing(results.left_out)}."


def _accuracy(results: Results) -> str:
    errors, best = results.errors, results.best
    unit = "in log yield" if results.error_score == "rmse_log" else results.unit
    opening = f"On years that it had not seen ({wording.validation(results.study.validation)}), {best}"
    error = f"a root mean squared error of {errors[best]:.3g} {unit}"
    baselines = errors.drop(results.weather_models)
    if best in baselines or baselines.empty:
        return f"{opening} has {error}."
    gain, baseline = 1 - errors[best] / baselines.min(), f"the {baselines.min():.3g} of a model that knows no weather"
    if gain > 0:
        verb = "predicts best, with" if len(results.weather_models) > 1 else "has"
        caveat = _other_advantages(results, str(baselines.idxmin()))
        return f"{opening} {verb} {error}: {gain:.1%} below {baseline}.{caveat}"
    return (
        f"No weather model predicts better than the baseline. {opening} has {error}, against {baseline}. "
        "These data give no ground to trust the effects of weather that follow."
    )


def _other_advantages(results: Results, baseline: str) -> str:
    best = results.study.models[results.best]
    differences = {
        "its different trend": best.trend != results.study.models[baseline].trend,
        "its use of earlier years' yields": best.family == "dbn",
        "its covariates": results.study.needs_of(results.best).covariates
        != results.study.needs_of(baseline).covariates,
    }
    named = [name for name, differs in differences.items() if differs]
    return f" Not all of that gain need come from weather, given {wording.joined(named)}." if named else ""


def _calibration(results: Results) -> str:
    scores = results.scores.loc[results.best]
    sentence = f"Its 95% intervals hold {scores['coverage']:.0%} of {counted(int(scores['rows']), 'held-out yield')}"
    if scores["rows"] > scores["totals"]:
        sentence += (
            f", and the mean yield in {scores['totals_covered']:.0f} of {counted(int(scores['totals']), 'year')}"
        )
    years, held = int(scores["totals"]), int(scores["totals_covered"])
    chance_of_so_few = sum(math.comb(years, it) * 0.95**it * 0.05 ** (years - it) for it in range(held + 1))
    too_narrow = scores["coverage"] < LOW_COVERAGE or chance_of_so_few < 0.025
    return sentence + (": they are too narrow." if too_narrow else ".")


def _projection(results: Results, scenario: str, rows: pd.DataFrame) -> str:
    model = results.best if results.best in rows.index else rows.index[0]
    row = rows.loc[model]
    text = (
        f"Under {scenario} ({wording.scenario(results.study.scenarios[scenario])}), {model} changes the expected yield "
        f"by {signed(row['change_pct'])}% (95% interval {signed(row['lower_pct'])}% to {signed(row['upper_pct'])}%), "
        f"at the technology of {row['technology_year']:.0f}."
    )
    if row["lower_pct"] < -0.05 and row["upper_pct"] > 0.05:
        text += " The interval holds both a gain and a loss."
    if len(rows) > 1:
        least, most = rows["change_pct"].min(), rows["change_pct"].max()
        text += f" The {len(rows)} models range from {signed(least)}% to {signed(most)}%."
    if abs(shift := row["season_shift_days"]) >= 1:
        text += f" The season starts {counted(round(abs(shift)), 'day')} {'later' if shift > 0 else 'earlier'}."
    outside = row["extrapolated_share"]
    if outside < 0.0005:
        return f"{text} Next to none of these seasons has heat or rain outside the range that was fitted."
    text += f" In {outside:.1%} of these seasons, heat or rain lies outside the range that was fitted"
    return text + (", so this figure rests on extrapolation." if outside > FAR_OUTSIDE else ".")
