"""The bulletin for a harvest that is not in yet."""

import calendar
from collections.abc import Iterable, Iterator

import pandas as pd

from cropyield_cli.artifacts import exposure
from cropyield_cli.artifacts.report import WORKBOOK
from cropyield_cli.report.blocks import Answer, Block, Figure, File
from cropyield_cli.report.figures import outlook as figures
from cropyield_cli.report.figures.maps import maps
from cropyield_cli.report.results import Results
from cropyield_cli.report.sections import track_record
from cropyield_cli.report.tables import TableBlock, labels, stacked
from cropyield_cli.report.wording import amount, capitalised, chance, day, joined, signed

NOTABLE = 0.5
"""Per cent of the mean yield: the least effect that is named."""


def blocks(results: Results) -> Iterator[Block]:
    if not results.outlooks:
        return
    from cropyield_cli.report.workbook import workbook  # openpyxl is slow to import, and most studies have no outlook

    total, answer, drivers = latest(results, "totals").iloc[0], _answer(results), _drivers(results)
    details = " ".join([*_comparisons(results, total), *_causes(drivers)])
    yield from filter(None, [answer if results.season_under_way else answer.text, details])
    if len(rows := latest(results)) > 1 and rows["from_trend_pct"].notna().any():
        values = {f"The yield expected in {total['year']}": rows.set_index("region")["from_trend_pct"]}
        caption = "The yield expected in each region, against what this year would bring in the weather of past years."
        yield Figure("outlook-map", caption, maps(results.map, values, "Difference from the trend (%)"))
    if len(dates := latest(results, "dates")) > 1:
        changes = {"Trend": total["from_trend_pct"], "Last year": total["from_last_year_pct"]}
        marks = {name: total["predicted"] / (1 + it / 100) for name, it in changes.items() if pd.notna(it)}
        caption = "How the forecast moved through the season, with its 95% interval, leaving aside reported yields."
        yield Figure("outlook-through-season", caption, figures.through_season(dates, marks, results.unit))
    if drivers.size:
        caption = "What has driven it so far: the effect of each period beside the same period in past years."
        yield Figure("outlook-drivers", caption, figures.drivers(drivers))
    tables = _tables(results, results.forecaster)
    yield from map(TableBlock.in_large_units, tables.values())
    tables |= {"Track record": record} if len((record := track_record.table(results)).rows) else {}
    notes = [answer.text, details, *(it.caption for it in tables.values())]
    notes += ["All data are simulated."] * results.study.simulated
    yield File(WORKBOOK, "these tables for a spreadsheet.", workbook(tables, [it for it in notes if it]))


def findings(results: Results) -> Iterable[Block]:
    """The forecast, as a sentence only if it has opened the page; or else the track record."""
    if not results.outlooks:
        return track_record.findings(results)
    return [_answer(results).text if results.season_under_way else _answer(results)]


def latest(results: Results, part: str = "") -> pd.DataFrame:
    """The last year's rows of the outlook's `totals`, `dates` or `drivers`, or else of its regions."""
    table = results.of_model(results.forecaster, f"outlook_{part}" if part else "outlook")
    return table[table["year"] == results.outlooks[results.forecaster]["year"].max()]


def _answer(results: Results) -> Answer:
    """The forecast, what it rests on, and how such forecasts have done."""
    model, total = results.forecaster, latest(results, "totals").iloc[0]
    number, interval = amount(total["predicted"]), f"{amount(total['lower'])} to {amount(total['upper'])}"
    under_way = pd.notna(total["as_of"]) and total["observed_share"] < 1
    seen = f" (to {day(format(total['as_of'], '%m-%d'))})" if under_way else ""
    text = (
        f"For {total['year']}, with {total['observed_share']:.0%} of the season observed{seen}, the model `{model}` "
        f"expects a mean yield of {number} {results.unit} (95% interval {interval})."
    )
    if total["reported_share"] > 0:
        text += f" Yields already reported, for {total['reported_share']:.0%} of the area, count as known."
    text += "".join(f" {capitalised(it)}." for it in results.fits[model].stamp("outlook_totals")["warnings"])
    if under_way and results.study.outlook.weather:
        text += f" The rest of the season is taken from {_completion(results, model)}."
    if under_way:
        text += track_record.so_far(results, model, list(latest(results, "dates")["as_of"]), total["as_of"])
    return Answer(number, f"The expected {results.crop_yield} in {total['year']} ({results.unit})", text, interval)


def _comparisons(results: Results, total: pd.Series) -> Iterator[str]:
    levels = {
        "from_last_year_pct": "last year",
        "from_five_year_mean_pct": "the five-year mean",
        "from_trend_pct": "the trend",
    }
    known = {name: total[column] for column, name in levels.items() if pd.notna(total[column])}
    if sides := [f"{abs(it):.1f}% {'above' if it > 0 else 'below'} {name}" for name, it in known.items()]:
        yield f"That is {joined(sides)}."
    if pd.notna(total["production"]):
        units = results.fits[results.forecaster].stamp("outlook_totals")["units"]
        middle, lower, upper = (amount(total[f"production{it}"]) for it in ("", "_lower", "_upper"))
        area = f"{amount(total['area'])} {units['area'].replace('acre', 'acres') or 'units of area'}"
        yield f"On {area}, production would be {middle} {units['production']} ({lower} to {upper})."
    if pd.notna(poor := total["poor_harvest_probability"]):
        yield f"The chance of a poor harvest, more than 10% below the trend, is {chance(poor)}."


def _drivers(results: Results) -> pd.DataFrame:
    """(period, driver) effects, for the drivers that the model heeds."""
    effects = latest(results, "drivers").pivot_table("change_pct", "period", "driver", sort=False)
    by_month = results.exposure_stamp(results.forecaster)["period_column"] == "month"
    names = {
        it: calendar.month_name[(int(it) - 1) % 12 + 1] if by_month else f"part {it}"
        for it in effects.index
        if it.isdecimal()
    }
    return effects.loc[:, effects.abs().max() > 1e-6].rename(index=names)


def _causes(drivers: pd.DataFrame) -> Iterator[str]:
    effects = drivers.stack()
    largest = effects[effects.abs() >= NOTABLE].sort_values(key=abs, ascending=False).head(3)
    named = [f"{driver} in {period} ({signed(it)}%)" for (period, driver), it in largest.items()]
    if named:
        yield f"The largest influence{'s so far are' if len(named) > 1 else ' so far is'} {joined(named)}."


def _completion(results: Results, model: str) -> str:
    if not (source := results.study.outlook.weather) or latest(results, "totals")["as_of"].isna().all():
        return "each past year's weather in turn"
    years = results.stamp(exposure.outlook(results.study.weather_of(model))).get("hindcast_years")
    how = f"adjusted by its hindcasts of {years[0]} to {years[-1]}" if years else "with any bias that it has"
    return f"each member of the forecast `{source}`, {how}"


def _tables(results: Results, model: str) -> dict[str, TableBlock]:
    """By the name of their sheet."""
    stamp, totals = results.fits[model].stamp("outlook_totals"), stacked(results.outlooks)
    columns = labels("model") | {
        "group_name": ("State" if results.state_names else "Group", ""),
        **labels("region", "name"),
        "year": ("Year", "d"),
        "predicted": (f"Expected ({results.unit})", results.yield_form),
        "lower": ("2.5%", results.yield_form),
        "upper": ("97.5%", results.yield_form),
        "production": (f"Production ({stamp['units']['production']})", ",.0f"),
        "production_lower": ("2.5%", ",.0f"),
        "production_upper": ("97.5%", ",.0f"),
        "from_last_year_pct": ("Vs last year (%)", "+z.1f"),
        "from_five_year_mean_pct": ("Vs 5-year mean (%)", "+z.1f"),
        "poor_harvest_probability": ("Poor harvest", ".0%"),
        "observed_share": ("Season seen", ".0%"),
    }
    columns |= {"reported_share": ("Reported", ".0%")} if totals["reported_share"].any() else {}
    columns |= {"used_share": ("Area covered", ".0%")} if (totals["used_share"] < 0.995).any() else {}
    caption = (
        f"The outlook in total, with regions weighted {stamp['weighting']}. A season under way is completed with "
        f"{_completion(results, model)}. The chance of a poor harvest is that of a yield more than 10% below the trend."
    )
    regions = results.of_model(model, "outlook").join(results.regions[["name", "group"]], on="region")
    groups, regions = map(results.with_group_names, (results.of_model(model, "outlook_groups"), regions))
    tables = {"Total": TableBlock("outlook", caption, totals, columns)}
    if len(groups) > groups["year"].nunique():
        tables["Groups"] = TableBlock("outlook-by-group", f"The outlook by group, from `{model}`.", groups, columns)
    caption = f"The outlook by region, from `{model}`."
    return tables | {"Regions": TableBlock("outlook-by-region", caption, regions, columns, folded=True)}
