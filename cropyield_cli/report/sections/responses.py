"""How yield responds to weather."""

import calendar
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from cropyield_cli import features
from cropyield_cli.artifacts import exposure
from cropyield_cli.report.blocks import Block, Figure
from cropyield_cli.report.drawing.panels import ChartAxis
from cropyield_cli.report.figures import responses as figures
from cropyield_cli.report.results import MOST_PANELS, Results
from cropyield_cli.report.tables import TableBlock, labels, stacked

WORST_YEARS = 10
SHORT_TABLE = 12
RARE_DAYS = 0.01
"""A season. Temperatures that are rarer than this, with all beyond them, are beyond the data."""
WIDEST_REFERENCE = 5
"""Degrees. A longer stretch of a curve that has no interval is not the reference bin."""
HEAT_TITLES = {"gdd": "Growing degree days (gdd)", "edd": "Extreme degree days (edd)"}
NO_PERIOD = " A period without a point was not estimated."
INTERVAL = {"lower": ("2.5%", ".3g"), "upper": ("97.5%", ".3g")}
COEFFICIENT_COLUMNS = labels("model", "term", "per") | {
    "truth": ("Simulated truth", ".3g"),
    "estimate": ("Estimate", ".3g"),
    "sd": ("SD", ".3g"),
    **INTERVAL,
    "inclusion": ("Inclusion", ".2f"),
}
TOP_MODEL_COLUMNS = {
    "model": ("Model", ""),
    "rank": ("Rank", "d"),
    "probability": ("Probability", ".2g"),
    "terms": ("Terms", ""),
}
MARGINAL_COLUMNS = labels("model", "term") | {
    "month": ("Month", "d"),
    "period": ("Period", ""),
    "rain_percentile": ("Rain percentile", "d"),
    "precip": ("Rain (mm)", ".0f"),
    "effect": ("Effect of 1 °C day", ".3g"),
    **INTERVAL,
}


def blocks(results: Results) -> Iterator[Block]:
    models = sorted(results.weather_models, key=lambda model: model != results.best)
    for response in dict.fromkeys(results.study.models[model].response for model in models):
        alike = [model for model in models if results.study.models[model].response == response]
        yield from _curves(results, alike[:MOST_PANELS], "" if models[0] in alike else f"-{response}")
    yield from _by_period(results, models)
    yield from _causes(results, models)
    for model, table in islice(results.by_model("trends", models).items(), 1):
        caption = f"The trend in the model `{model}`: what yields gained with the weather held fixed"
        caption += ", by group." if table["group"].nunique() > 1 else "."
        named = table.replace({"group": results.state_names})
        yield Figure("trends", caption, figures.trends(named, results.effect_unit(model)))
    yield from _coefficients(results)


def _curves(results: Results, models: list[str], suffix: str) -> Iterator[Block]:
    unit, low = results.effect_unit(models[0]), results.thresholds[0]
    if curves := results.by_model("temperature_response", models):
        histogram = exposure.beside(exposure.observed(results.study.weather_of(models[0])), "histogram.parquet")
        sampled = ", from a sample of places" if results.stamp(histogram).get("sampled") else ""
        held = ", with soil water and evaporation held fixed"
        held *= any(results.study.needs_of(it).water_balance for it in curves)
        days = days_by_degree(results.table(histogram))
        drawn = {model: estimated_part(it, days.index[0], days.index[-1] + 1) for model, it in curves.items()}
        yield Figure(
            f"temperature-response{suffix}",
            f"The effect of a whole day at each temperature, against a day at {low:g} °C{held}. {_band(curves)} "
            "A curve is not drawn where its model estimates nothing, nor beyond the temperatures observed."
            f"{_gloss(unit)} Below: the time spent at each temperature{sampled}. "
            "The end bars hold all colder and all hotter time.",
            figures.temperature_response(drawn, days, unit, results.palette),
        )
    if curves := results.by_model("rain_response", models):
        caption = f"The effect of the season's rain, against its median. {_band(curves)}{_gloss(unit)}"
        yield Figure(f"rain-response{suffix}", caption, figures.rain_response(curves, unit, results.palette))


def days_by_degree(histogram: pd.DataFrame) -> pd.Series:
    """Days a season by each bin's lower edge. The open bins and the rare ones are pooled at the ends."""
    edges, days = histogram["bin"].to_numpy(), histogram["hours"].to_numpy() / 24
    edges = np.where(np.isfinite(edges), edges, edges[1] - 1)
    common = edges[(days.cumsum() >= RARE_DAYS) & (days[::-1].cumsum()[::-1] >= RARE_DAYS)]
    return pd.Series(days).groupby(edges.clip(common[0], common[-1]) if len(common) else edges).sum()


def estimated_part(curve: pd.DataFrame, coldest: float, hottest: float) -> pd.DataFrame:
    """With NaN beyond the data, and where no term of the model moves: an effect there is unknown, and not zero."""
    spread = curve["upper"] - curve["lower"] + curve["effect"].abs()
    moves = spread > 1e-4 * spread.max()
    stretch = moves.cumsum()
    short = (~moves).groupby(stretch).transform("sum") <= WIDEST_REFERENCE
    reference = moves.rolling(3, min_periods=1, center=True).max().astype(bool)
    reference |= short & (stretch > 0) & (stretch < moves.sum())
    shown = reference & curve["temperature"].between(coldest, hottest)
    return curve.where(shown)


def _gloss(unit: str) -> str:
    return " In log yield, −0.01 is a loss of about 1%." if unit == "log yield" else ""


def _band(curves: dict[str, pd.DataFrame]) -> str:
    whose = f" of `{next(iter(curves))}`" * (len(curves) > figures.MOST_BANDS)
    return f"Shading is the 95% interval{whose}."


def _by_period(results: Results, models: list[str]) -> Iterator[Block]:
    monthly = [name for name in models if results.terms(name).by != "season"]
    if tables := results.by_model("marginal_effects", monthly):
        # The paper shows its averaged model.
        model = min(tables, key=lambda name: "inclusion" not in results.of_model(name, "coefficients"))
        table, periods = _in_season_order(results, model, tables[model])
        panels = {
            HEAT_TITLES[str(term)]: {
                f"Rain at its {level}th percentile": it for level, it in rows.groupby("rain_percentile")
            }
            for term, rows in table.groupby("term", sort=False)
        }
        caption = f"The effect in `{model}` of one more degree day in a dry and a wet period, with 95% intervals."
        drawing = figures.by_period(panels, periods, f"{results.effect_unit(model)} per °C day")
        yield Figure("marginal-effects", caption + NO_PERIOD, drawing)
        yield TableBlock(
            "marginal-effects", "Marginal effects by period.", stacked(tables), MARGINAL_COLUMNS, folded=True
        )
    for model, found in islice(results.by_model("sensitivity", models).items(), 1):
        (table, periods), unit = _in_season_order(results, model, found), results.effect_unit(model)
        panels = {
            f"{str(cause).capitalize()}, per {per}": {"": rows}
            for (cause, per), rows in table.groupby(["cause", "per"], sort=False)
        }
        caption = f"When in the season the weather matters, in `{model}`, with 95% intervals.{NO_PERIOD}{_gloss(unit)}"
        yield Figure("sensitivity", caption, figures.by_period(panels, periods, unit))


def _in_season_order(results: Results, model: str, table: pd.DataFrame) -> tuple[pd.DataFrame, ChartAxis]:
    """A table by period with each row's `position`, and the axis that names the positions."""
    stamp = results.exposure_stamp(model)
    column, values = "month" if "month" in table else "period", features.period_values(stamp["periods"])
    if column != stamp["period_column"] or not set(table[column]) <= set(values):  # the model cut its own parts
        values = [str(it) for it in range(1, table[column].astype(int).max() + 1)]
    # Month 13 is the season's first, come round again.
    names = [calendar.month_abbr[it if it <= 12 else values[0]] for it in values] if column == "month" else values
    positions = table[column].astype(str).map(list(map(str, values)).index)
    label = "Month" if column == "month" else "Part of the season"
    return table.assign(position=positions), ChartAxis.of(names, label, ordered=column == "month")


def _causes(results: Results, models: list[str]) -> Iterator[Block]:
    for model, table in islice(results.by_model("causes", models).items(), 1):
        effects = table.pivot(index="year", columns="cause", values="effect")[table["cause"].unique()]
        effects, unit = effects.loc[:, effects.any()], results.effect_unit(model)
        totals = effects.sum(axis=1)
        if len(worst := effects.loc[totals[totals < 0].nsmallest(WORST_YEARS).index.sort_values()]):
            caption = f"The worst harvests, and the causes that `{model}` puts their loss down to.{_gloss(unit)}"
            yield Figure("causes", caption, figures.causes(worst, unit))


def _coefficients(results: Results) -> Iterator[Block]:
    tables = results.by_model("coefficients")
    if averaged := {model: it for model, it in tables.items() if "inclusion" in it}:
        yield Figure("inclusion", "The probability that each term belongs in the model.", figures.inclusion(averaged))
    if best_sets := results.by_model("top_models"):
        yield TableBlock(
            "top-models", "The most probable sets of terms.", stacked(best_sets), TOP_MODEL_COLUMNS, folded=True
        )
    if not tables:
        return
    every = stacked(tables)
    if truth := results.study.truth and results.study.truth.coefficients:
        every["truth"] = every["term"].map(truth)
        if len(known := every.dropna(subset="truth")):
            yield TableBlock("truth", "The simulated truth beside its estimates.", known, COEFFICIENT_COLUMNS)
    caption = "Coefficients of the fits to all years."
    yield TableBlock("coefficients", caption, every, COEFFICIENT_COLUMNS, folded=len(every) > SHORT_TABLE)
