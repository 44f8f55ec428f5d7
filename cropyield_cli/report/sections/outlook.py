"""The bulletin for a harvest that is not in yet, and the track record of such forecasts."""

import calendar
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from cropyield_cli.artifacts import exposure
from cropyield_cli.artifacts.report import WORKBOOK
from cropyield_cli.report.blocks import Answer, Block, Figure, File
from cropyield_cli.report.figures import outlook as figures
from cropyield_cli.report.figures.maps import maps
from cropyield_cli.report.results import MOST_PANELS, Results
from cropyield_cli.report.tables import TableBlock, labels, stacked
from cropyield_cli.report.wording import amount, capitalised, counted, joined, signed

NOTABLE = 0.5
"""Per cent of the mean yield: the least effect that is named."""
SLACK_DAYS = 3
"""Weather arrives a little late, so a date counts as reached this much early."""
LATER_YEARS = " The model also learnt from later years, which flatters it; `validation.rolling` would not."
RECORD_COLUMNS = {
    "model": ("Model", ""),
    "date": ("Forecast on", ""),
    "error_pct": ("Error (%)", ".1f"),
    "bias_pct": ("Bias (%)", "+z.1f"),
    "half_width_pct": ("Interval (± %)", ".1f"),
    "held": ("Years inside it", "d"),
    "years": ("Years tested", "d"),
}


def blocks(results: Results) -> Iterator[Block]:
    if results.outlooks:
        yield from _bulletin(results, _speaker(results))
    if len(record := _record(results)):
        yield (
            "The track record: each held-out year was forecast from each date by the code that makes the outlook, "
            "from that year's weather and predictors up to the date, and none of its yields or areas. The error is "
            "the root mean square over years, in the mean yield." + LATER_YEARS * _sees_later_years(results)
        )
        drawn = record[record["model"].isin(islice(results.palette, MOST_PANELS))]
        caption = "The error of the mean yield, and how often its interval held, by the date of the forecast."
        yield Figure("track-record", caption, figures.track_record(drawn, results.palette))
        yield _record_table(record)


def findings(results: Results) -> Iterator[Block]:
    """The forecast, as a sentence only if it has opened the page; or else the track record."""
    if results.outlooks:
        answer = _answer(results, _speaker(results))
        yield answer.text if results.season_under_way else answer
    elif len(record := _record(results)) and len(own := record[record["model"] == results.best]):
        errors = joined(f"{it.error_pct:.1f}% from {it.date}" for it in own.itertuples())
        last, benchmark = own.iloc[-1], record[record["model"] == results.study.benchmark()]
        text = (
            f"In {counted(last['years'], 'held-out year')}, forecasts of the mean {results.crop_yield} by the model "
            f"`{results.best}` had a root mean squared error of {errors}."
        )
        text += "".join(f" That of `{it.model}` was {it.error_pct:.1f}%." for it in benchmark.tail(1).itertuples())
        title = f"The error of forecasts made on {last['date']}"
        yield Answer(f"{last['error_pct']:.1f}%", title, text + LATER_YEARS * _sees_later_years(results))


def by_region(results: Results) -> pd.DataFrame:
    """The latest year's forecast, if there is one."""
    if not results.outlooks:
        return pd.DataFrame()
    return _latest(results, _speaker(results), "outlook").set_index("region")


def _answer(results: Results, model: str) -> Answer:
    total = _latest(results, model, "outlook_totals").iloc[0]
    title = f"The expected {results.crop_yield} in {total['year']} ({results.unit})"
    interval = f"{amount(total['lower'])} to {amount(total['upper'])}"
    return Answer(amount(total["predicted"]), title, _headline(results, model), interval)


def _speaker(results: Results) -> str:
    return next(iter(results.by_model("outlook_totals", [results.best, *results.ranked, *results.models])))


def _latest(results: Results, model: str, name: str) -> pd.DataFrame:
    table = results.of_model(model, name)
    return table[table["year"] == results.of_model(model, "outlook_totals")["year"].max()]


def _headline(results: Results, model: str) -> str:
    """The forecast, what it rests on, and how such forecasts have done."""
    total, stamp = _latest(results, model, "outlook_totals").iloc[0], results.fits[model].stamp("outlook_totals")
    text = (
        f"For {total['year']}, with {total['observed_share']:.0%} of the season observed"
        + (f" (to {_day(total['as_of'])})" if pd.notna(total["as_of"]) and total["observed_share"] < 1 else "")
        + f", the model `{model}` expects a mean yield of {amount(total['predicted'])} {results.unit} "
        f"(95% interval {amount(total['lower'])} to {amount(total['upper'])})."
    )
    if total["reported_share"] > 0:
        text += f" Yields already reported, for {total['reported_share']:.0%} of the area, count as known."
    text += "".join(f" {capitalised(it)}." for it in stamp["warnings"])
    return text + _record_on(results, model, total["as_of"] if total["observed_share"] < 1 else pd.NaT)


def _bulletin(results: Results, model: str) -> Iterator[Block]:
    from cropyield_cli.report.workbook import workbook  # openpyxl is slow to import, and most studies have no outlook

    total, rows = _latest(results, model, "outlook_totals").iloc[0], _latest(results, model, "outlook")
    dates, drivers = _latest(results, model, "outlook_dates"), _drivers(results, model)
    notes = [
        _headline(results, model),
        " ".join(filter(None, [*_comparisons(results, model, total), _causes(drivers)])),
    ]
    yield _answer(results, model) if results.season_under_way else notes[0]
    yield from filter(None, notes[1:])
    if len(rows) > 1 and rows["from_trend_pct"].notna().any():
        values = {f"The yield expected in {total['year']}": rows.set_index("region")["from_trend_pct"]}
        caption = "The yield expected in each region, against what this year would bring in the weather of past years."
        yield Figure("outlook-map", caption, maps(results.map, values, "Difference from the trend (%)"))
    if len(dates) > 1:
        changes = {"Trend": total["from_trend_pct"], "Last year": total["from_last_year_pct"]}
        marks = {name: total["predicted"] / (1 + it / 100) for name, it in changes.items() if pd.notna(it)}
        caption = "How the forecast moved through the season, with its 95% interval, leaving aside reported yields."
        yield Figure("outlook-through-season", caption, figures.through_season(dates, marks, results.unit))
    if drivers.size:
        caption = "What has driven it so far: the effect of each period beside the same period in past years."
        yield Figure("outlook-drivers", caption, figures.drivers(drivers))
    tables = _tables(results, model)
    yield from map(TableBlock.in_large_units, tables.values())
    if len(record := _record(results)):
        tables["Track record"] = _record_table(record)
    notes += [table.caption for table in tables.values()] + ["All data are simulated."] * results.study.simulated
    yield File(WORKBOOK, "these tables for a spreadsheet.", workbook(tables, [it for it in notes if it]))


def _comparisons(results: Results, model: str, total: pd.Series) -> Iterator[str]:
    levels = {
        "from_last_year_pct": "last year",
        "from_five_year_mean_pct": "the five-year mean",
        "from_trend_pct": "the trend",
    }
    known = {name: total[column] for column, name in levels.items() if pd.notna(total[column])}
    if sides := [f"{abs(it):.1f}% {'above' if it > 0 else 'below'} {name}" for name, it in known.items()]:
        yield f"That is {joined(sides)}."
    if pd.notna(total["production"]):
        units = results.fits[model].stamp("outlook_totals")["units"]
        middle, lower, upper = (amount(total[f"production{it}"]) for it in ("", "_lower", "_upper"))
        area = f"{amount(total['area'])} {units['area'].replace('acre', 'acres') or 'units of area'}"
        yield f"On {area}, production would be {middle} {units['production']} ({lower} to {upper})."
    if pd.notna(chance := total["poor_harvest_probability"]):
        words = "under 1%" if chance < 0.01 else "over 99%" if chance > 0.99 else f"{chance:.0%}"
        yield f"The chance of a poor harvest, more than 10% below the trend, is {words}."


def _drivers(results: Results, model: str) -> pd.DataFrame:
    """(period, driver) effects, for the drivers that the model heeds."""
    rows = _latest(results, model, "outlook_drivers")
    effects = rows.pivot_table("change_pct", "period", "driver", sort=False)
    by_month = results.stamp(exposure.observed(results.study.weather_of(model)))["period_column"] == "month"
    names = {
        it: calendar.month_name[(int(it) - 1) % 12 + 1] if by_month else f"part {it}"
        for it in effects.index
        if it.isdecimal()
    }
    return effects.loc[:, effects.abs().max() > 1e-6].rename(index=names)


def _causes(drivers: pd.DataFrame) -> str:
    effects = drivers.stack()
    largest = effects[effects.abs() >= NOTABLE].sort_values(key=abs, ascending=False).head(3)
    named = [f"{driver} in {period} ({signed(it)}%)" for (period, driver), it in largest.items()]
    return (
        f"The largest influence{'s so far are' if len(named) > 1 else ' so far is'} {joined(named)}." if named else ""
    )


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
        + (f"each member of {it}." if (it := results.study.outlook.weather) else "each past year's weather in turn.")
        + " The chance of a poor harvest is that of a yield more than 10% below the trend."
    )
    regions = results.of_model(model, "outlook").join(results.regions[["name", "group"]], on="region")
    groups, regions = map(results.with_group_names, (results.of_model(model, "outlook_groups"), regions))
    tables = {"Total": TableBlock("outlook", caption, totals, columns)}
    if len(groups) > groups["year"].nunique():
        tables["Groups"] = TableBlock("outlook-by-group", f"The outlook by group, from `{model}`.", groups, columns)
    by_region = TableBlock(
        "outlook-by-region", f"The outlook by region, from `{model}`.", regions, columns, folded=True
    )
    return tables | {"Regions": by_region}


def _record(results: Results) -> pd.DataFrame:
    """The backtest's scores of the mean yield, by model and date."""
    rows = []
    for model, totals in results.by_model("backtest_totals").items():
        for as_of in (it for it in results.study.validation.as_of if it in set(totals["as_of"])):
            years = totals[totals["as_of"] == as_of]
            error = 100 * (years["predicted"] / years["observed"].where(years["observed"] > 0) - 1)
            scores = {
                "error_pct": np.sqrt((error**2).mean()),
                "bias_pct": error.mean(),
                "half_width_pct": (50 * (years["upper"] - years["lower"]) / years["predicted"]).mean(),
                "held": years["observed"].between(years["lower"], years["upper"]).sum(),
                "years": len(years),
            }
            rows.append({"model": model, "as_of": as_of, "date": _day(pd.Timestamp(f"2001-{as_of}"))} | scores)
    return pd.DataFrame(rows)


def _record_table(record: pd.DataFrame) -> TableBlock:
    return TableBlock("track-record", "The track record of the mean yield, by date.", record, RECORD_COLUMNS)


def _record_on(results: Results, model: str, day: Any) -> str:
    """The record of the last date that the season under way has reached: a later one would flatter it."""
    if pd.isna(day):
        return ""
    days = [*_latest(results, model, "outlook_dates")["as_of"], *pd.date_range(day, periods=1 + SLACK_DAYS)]
    tested = set(results.of_model(model, "backtest_totals").get("as_of", ()))
    if not tested:
        return " This forecast has no track record: `validation.as_of` gives one."
    if not (reached := [it for it in (f"{date:%m-%d}" for date in days) if it in tested]):
        return " Forecasts from this early in the season have not been tested: add a date to `validation.as_of`."
    record = _record(results)
    nearest = record[record["as_of"] == reached[-1]].set_index("model")
    own, benchmark = nearest.loc[model], results.study.benchmark()
    beside = (
        f" (`{benchmark}`: {nearest['error_pct'][benchmark]:.1f}%)" if benchmark in nearest.index.drop(model) else ""
    )
    return (
        f" Its forecasts from {own['date']} in {counted(own['years'], 'held-out year')} had a root mean squared error "
        f"of {own['error_pct']:.1f}%{beside}, and the interval held in {own['held']}."
    ) + LATER_YEARS * _sees_later_years(results)


def _sees_later_years(results: Results) -> bool:
    validation = results.study.validation
    if validation.holdout:
        return any(it.facts["years"][-1] > validation.holdout[1] for it in results.fits.values())
    return validation.rolling is None


def _day(date: pd.Timestamp) -> str:
    return f"{date.day} {calendar.month_name[date.month]}"
