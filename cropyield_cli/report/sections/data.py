"""What the study had to work with, and what it left out."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cropyield_cli.artifacts import exposure, ingested
from cropyield_cli.artifacts.records import KEY
from cropyield_cli.report import wording
from cropyield_cli.report.blocks import Block, Figure
from cropyield_cli.report.figures.validation import yields_by_year
from cropyield_cli.report.results import Results
from cropyield_cli.report.sections import regressions
from cropyield_cli.report.tables import TableBlock, cell, labels, stacked
from cropyield_cli.report.wording import counted
from cropyield_cli.store.draft import read_table
from cropyield_cli.study.study import required
from cropyield_cli.variables import RAIN

SOURCE_COLUMNS = labels("weather", "dataset") | {
    "seasons": ("Complete seasons", ",d"),
    "incomplete": ("Incomplete", ",d"),
    "coverage": ("Area covered", ".1%"),
    "filled": ("Days filled", ".2%"),
    "swapped": ("Days swapped", ".3%"),
    "temperature": ("Mean (°C)", ".1f"),
    RAIN: ("Rain (mm)", ",.0f"),
}
EXCLUDED_COLUMNS = {
    "source": ("In", ""),
    "reason": ("What was found", ""),
    "count": ("Count", ",.0f"),
    "examples": ("Such as", ""),
    "advice": ("Advice", ""),
}
LEAVE_OUT_COLUMNS = labels("weather", "variable") | {
    "units": ("Unit", ""),
    "rmse": ("RMSE", ".2f"),
    "bias": ("Bias", "+z.2f"),
}
STATISTICS = {
    "term": ("Variable", ""),
    "unit": ("Unit", ""),
    "rows": ("N", ",d"),
    "mean": ("Mean", "s"),
    "sd": ("SD", "s"),
    "sd_within": ("SD within regions", "s"),
    "least": ("Least", "s"),
    "greatest": ("Greatest", "s"),
}


def blocks(results: Results) -> Iterator[Block]:
    yields, settings = results.yields, required(results.study.exposure, "exposure")
    regions = yields["region"].nunique()
    sources = pd.DataFrame([_describe_source(results, name) for name in results.sources])
    heat = f" {wording.thresholds(settings.thresholds)}" if sources["temperature"].notna().any() else ""
    yield (
        f"The study has {counted(len(yields), 'yield')} from {counted(regions, 'region')}, {yields['year'].min()} to "
        f"{yields['year'].max()}. The season is {wording.season(settings.season)}"
        f"{wording.periods_of_season(settings)}.{heat}"
    )
    caption = (
        "The median yield, the range of the middle 80% of regions, and how many report."
        if regions > 1
        else "Yield by year."
    )
    yield Figure("yields", caption, yields_by_year(yields, results.unit))
    caption = "Weather in the season, over all regions and years. A swapped day had its minimum above its maximum."
    yield TableBlock("weather", caption, sources, SOURCE_COLUMNS)
    if len(excluded := _exclusions(results)):
        caption = "What was left out or flagged, warnings first. Each stage's excluded.parquet lists every case."
        shown = excluded.assign(advice=excluded["advice"].map(wording.plain, na_action="ignore"))
        yield TableBlock("exclusions", caption, excluded, EXCLUDED_COLUMNS, shown=shown)
    tests = {name: results.table(ingested.leave_out(name)) for name in results.sources}
    if tests := {name: table for name, table in tests.items() if len(table)}:
        caption = "The error of daily weather at a station, when it is made from the other stations alone."
        yield TableBlock("stations-left-out", caption, stacked(tests, "weather"), LEAVE_OUT_COLUMNS)
    yield from _summary_statistics(results)


def _describe_source(results: Results, name: str) -> dict[str, object]:
    seasons, (years,) = results.seasons(name), results.stamp(exposure.observed(name))["weather_years"].values()
    columns, whole = seasons.by_period, ~np.any([*seasons.lacks(["days", "temperature", RAIN]).values()], axis=0)
    by_season = {name: values.sum(axis=1) for name, values in columns.items()} | {
        "temperature": (columns.get("temperature", np.nan) * columns["days"]).sum(axis=1),
        "periods": (columns["days"] > 0).sum(axis=1),
    }
    mean = pd.DataFrame(by_season, dtype=float)[whole].mean()
    return {
        "weather": name,
        "dataset": results.study.weather[name].dataset,
        "seasons": whole.sum(),
        "incomplete": len(results.regions) * len(years) - whole.sum(),
        "coverage": mean["coverage"] / mean["periods"],
        "filled": mean["filled_days"] / mean["days"],
        "swapped": mean.get("swapped_days", 0) / mean["days"],
        "temperature": mean["temperature"] / mean["days"],
        RAIN: mean.get(RAIN),
    }


def _exclusions(results: Results) -> pd.DataFrame:
    """A line for each reason. A yield that several models leave out for one reason counts once."""
    in_fits = [
        it.assign(source="fit", count=1, item=None, warning=False) for it in results.by_model("excluded").values()
    ]
    tables = [(it, exposure.observed(it)) for it in results.sources] + list(results.scenario_tables.items())
    parts = [results.table(ingested.EXCLUDED)]
    parts += [results.table(exposure.beside(it, "excluded.parquet")).assign(source=name) for name, it in tables]
    found = pd.concat(parts + ([pd.concat(in_fits).drop_duplicates()] if in_fits else []))
    found = found.sort_values("warning", ascending=False, kind="stable")
    return pd.DataFrame(
        {"source": source, "reason": reason, "count": rows["count"].fillna(1).sum(), "examples": _examples(rows)}
        | {"warning": rows["warning"].any(), "advice": next(iter(rows["advice"].dropna()), None)}
        for (source, reason), rows in found.groupby(["source", "reason"], sort=False)
    )


def _examples(rows: pd.DataFrame) -> str:
    first = zip(*(rows[it].head(2).tolist() for it in ("region", "year", "item")), strict=True)
    return "; ".join(filter(None, (" ".join(cell(it, ".0f") for it in row if pd.notna(it)) for row in first)))


def _summary_statistics(results: Results) -> Iterator[Block]:
    """Of the regression that the findings speak of or else the first; failing those, of the season's weather."""
    tables = regressions.coefficients(results)
    model = results.best if results.best in tables else next(iter(tables), results.best)
    if not (path := results.fits[model].path("panel")).exists():
        return
    panel = read_table(path, None if model in tables else KEY)
    if model in tables:
        values, units = (
            panel.drop(columns=[*KEY, "group", "weight"]),
            [results.effect_unit(model), *tables[model]["per"]],
        )
    else:
        values = _yield_and_weather(results, model, panel)
        units = [results.unit, *(wording.unit_of(it) for it in values.columns[1:])]
    within, several = values - values.groupby(panel["region"]).transform("mean"), panel["region"].nunique() > 1
    statistics = {"mean": values.mean(), "sd": values.std(), "sd_within": within.std().where(within.any() & several)}
    statistics |= {"least": values.min(), "greatest": values.max()}
    rows = pd.DataFrame({"unit": units, "rows": len(panel)} | statistics).rename_axis("term").reset_index()
    digits = {name: [cell(it, ",.0f" if abs(it) >= 1000 else "z.4g") for it in rows[name]] for name in statistics}
    what = "rows" if results.family(model).validated else "differences"
    caption = f"Summary statistics of the {what} that `{model}` is fitted to, unweighted."
    folded = len(rows) > regressions.OPEN_TERMS
    yield TableBlock("summary-statistics", caption, rows, STATISTICS, folded, rows.assign(**digits).where(rows.notna()))


def _yield_and_weather(results: Results, model: str, panel: pd.DataFrame) -> pd.DataFrame:
    """In the panel's rows. The terms of a model that builds its own would mean nothing to a reader."""
    seasons = results.seasons(results.study.weather_of(model))
    names = ("temperature", "gdd", "edd", RAIN) if seasons.has("temperature") else (RAIN,)
    weather = pd.DataFrame({it: seasons.feature(it).astype(float) for it in names if seasons.has(it)})
    keys = pd.DataFrame({"region": results.regions.index[seasons.region], "year": seasons.year})
    rows = panel.merge(results.yields[[*KEY, "yield"]], how="left").merge(keys.join(weather), how="left", on=KEY)
    return rows[["yield", *weather.columns[weather.any()]]]
