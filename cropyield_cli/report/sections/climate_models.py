"""Scenarios from climate models: their years, their spread, and their biases before and after adjustment."""

from collections.abc import Iterator
from itertools import islice

import pandas as pd

from cropyield_cli.artifacts import exposure
from cropyield_cli.report.blocks import Block, Figure
from cropyield_cli.report.figures import projections as figures
from cropyield_cli.report.results import MOST_PANELS, Results
from cropyield_cli.report.sections.projections import NAMES, fans
from cropyield_cli.report.tables import TableBlock, cell, stacked, written
from cropyield_cli.report.wording import named

BIAS_COLUMNS = {
    "scenario": ("Scenario", ""),
    "member": ("Climate model", ""),
    "variable": ("Variable", ""),
    "unit": ("Unit", ""),
    "observed": ("Observed", ".1f"),
    "raw": ("As given", ".1f"),
    "adjusted": ("As used", ".1f"),
}
VARIANCE_COLUMNS = NAMES | {name: (name.capitalize(), ".0%") for name in ("parameters", "climate model", "weather")}
MOST_OPEN_MEMBERS = 25


def blocks(results: Results) -> Iterator[Block]:
    ensembles = [it for it in results.scenarios if results.study.scenarios[it].is_ensemble]
    yield from _ensembles(results, ensembles) if ensembles else ()
    yield from biases(results) if results.scenarios else ()
    if ensembles:
        rows = results.projections("members", ensembles)
        changes = rows.pivot_table("change_pct", ["scenario", "member"], "model", sort=False)
        shown = pd.DataFrame([*names, *(cell(it, "+z.1f") for it in row)] for names, *row in changes.itertuples())
        columns = written(["Scenario", "Climate model", *changes], texts=2)
        caption = "The change in yield (%) under each climate model."
        yield TableBlock("climate-models", caption, rows, columns, len(shown) > MOST_OPEN_MEMBERS, shown)


def _ensembles(results: Results, scenarios: list[str]) -> Iterator[Block]:
    caption = (
        "The change in each future year. The band holds 95% of that year's outcomes over climate models and "
        "parameters. As each climate model has its own weather in a year, much of the width is weather, and it is "
        "wider than the interval of the mean change."
    )
    if any(results.study.scenarios[it].warming_level for it in scenarios):
        caption += " At a warming level, each climate model enters only in its own twenty years."
    yield Figure("changes-over-time", caption, fans(results, scenarios))
    shares = [
        {"scenario": scenario, "model": model} | parts.set_index("source")["share"].to_dict()
        for scenario in scenarios
        for model, parts in results.by_projection(scenario, "variance").items()
    ]
    yield TableBlock(
        "variance", "Where the variance of a future year's change comes from.", pd.DataFrame(shares), VARIANCE_COLUMNS
    )
    trends = {model: it for model, it in results.by_projection(scenarios[0], "trends").items() if len(it)}
    if shown := dict(islice(trends.items(), MOST_PANELS)):
        caption = (
            "Each group's fitted trend, dashed where it is carried beyond the data. This is no forecast: it shows "
            "why the projections hold technology at one year."
        )
        titles = {f"{model} ({results.effect_unit(model)})": table for model, table in shown.items()}
        yield Figure("trends-carried", caption, figures.carried_trends(titles))


def biases(results: Results) -> Iterator[Block]:
    tables = {name: results.table(exposure.beside(it, "bias.parquet")) for name, it in results.scenario_tables.items()}
    if not (tables := {scenario: table for scenario, table in tables.items() if len(table)}):
        return
    settings = {name: results.study.scenarios[name] for name in tables}
    adjusted = [name for name, it in settings.items() if it.adjust != "none"]
    unadjusted = [name for name in tables if name not in adjusted]
    yield "The response to heat is curved, so a climate model's bias does not cancel against its own history."
    if adjusted:
        yield (
            f"In {named(adjusted)}, each run is fitted to the observed weather by quantile delta mapping, for each "
            "region and calendar month, and compared with its adjusted history. The model's own change is kept."
        )
    if unadjusted:
        yield f"In {named(unadjusted)}, the runs are used as given (`adjust: none`), with the biases below."
    rows = stacked(tables, "scenario")
    source = rows["scenario"].map({name: it.weather for name, it in settings.items()})
    rows["member"] = rows["member"].mask(rows["member"] == "observed", source)  # a lone run has no name
    label = rows["member"].mask(source.groupby(rows["member"]).transform("nunique") > 1, rows["member"] + ", " + source)
    label = label.mask(rows["scenario"].isin(unadjusted) & bool(adjusted), label + ", not adjusted")
    drawn = rows.assign(label=label).drop_duplicates(["label", "variable"])
    if len(drawn := drawn[drawn["variable"].isin(list(figures.BIAS_TITLES))]):
        caption = "Each climate model's history less the observations, over the season and the regions."
        yield Figure("climate-model-bias", caption, figures.biases(drawn))
    caption = "Seasonal means over the years of the history, averaged over regions. Rain is the season's total."
    yield TableBlock("climate-model-bias", caption, rows, BIAS_COLUMNS, folded=True)
