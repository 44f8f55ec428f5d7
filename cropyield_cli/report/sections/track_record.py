"""The track record of forecasts: how those made from each date have done in held-out years."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from cropyield_cli.report import wording
from cropyield_cli.report.blocks import Answer, Block, Figure
from cropyield_cli.report.figures.outlook import track_record
from cropyield_cli.report.results import MOST_PANELS, Results
from cropyield_cli.report.tables import TableBlock
from cropyield_cli.report.wording import counted, joined

SLACK_DAYS = 3
"""Weather arrives a little late, so a date counts as reached this much early."""
LATER_YEARS = " The model also learnt from later years, which flatters it; `validation.rolling` would not."
COLUMNS = {
    "model": ("Model", ""),
    "date": ("Forecast on", ""),
    "error_pct": ("Error (%)", ".1f"),
    "bias_pct": ("Bias (%)", "+z.1f"),
    "half_width_pct": ("Interval (± %)", ".1f"),
    "held": ("Years inside it", "d"),
    "years": ("Years tested", "d"),
}


def blocks(results: Results) -> Iterator[Block]:
    if len(rows := (record := table(results)).rows):
        yield (
            "The track record: each held-out year was forecast from each date by the code that makes the outlook, "
            "from that year's weather and predictors up to the date, and none of its yields or areas. The error is "
            "the root mean square over years, in the mean yield." + _flattery(results)
        )
        drawn = rows[rows["model"].isin(islice(results.palette, MOST_PANELS))]
        caption = "The error of the mean yield, and how often its interval held, by the date of the forecast."
        yield Figure("track-record", caption, track_record(drawn, results.palette))
        yield record


def findings(results: Results) -> Iterator[Answer]:
    if len(record := table(results).rows) and len(own := record[record["model"] == results.best]):
        errors = joined(f"{it.error_pct:.1f}% from {it.date}" for it in own.itertuples())
        last, benchmark = own.iloc[-1], record[record["model"] == results.study.benchmark()]
        text = (
            f"In {counted(last['years'], 'held-out year')}, forecasts of the mean {results.crop_yield} by the model "
            f"`{results.best}` had a root mean squared error of {errors}."
        )
        text += "".join(f" That of `{it.model}` was {it.error_pct:.1f}%." for it in benchmark.tail(1).itertuples())
        title = f"The error of forecasts made on {last['date']}"
        yield Answer(f"{last['error_pct']:.1f}%", title, text + _flattery(results))


def table(results: Results) -> TableBlock:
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
            rows.append({"model": model, "as_of": as_of, "date": wording.day(as_of)} | scores)
    return TableBlock("track-record", "The track record of the mean yield, by date.", pd.DataFrame(rows), COLUMNS)


def so_far(results: Results, model: str, dates: list[pd.Timestamp], today: pd.Timestamp) -> str:
    """The record of the last date that the season under way has reached: a later one would flatter it."""
    days = [f"{it:%m-%d}" for it in (*dates, *pd.date_range(today, periods=1 + SLACK_DAYS))]
    if not (tested := set(results.of_model(model, "backtest_totals").get("as_of", ()))):
        return " This forecast has no track record: `validation.as_of` gives one."
    if not (reached := [it for it in days if it in tested]):
        return " Forecasts from this early in the season have not been tested: add a date to `validation.as_of`."
    record = table(results).rows.set_index(["as_of", "model"]).loc[reached[-1]]
    own, rival = record.loc[model], results.study.benchmark()
    beside = f" (`{rival}`: {record['error_pct'][rival]:.1f}%)" if rival in record.index.drop(model) else ""
    return (
        f" Its forecasts from {own['date']} in {counted(own['years'], 'held-out year')} had a root mean squared error "
        f"of {own['error_pct']:.1f}%{beside}, and the interval held in {own['held']}.{_flattery(results)}"
    )


def _flattery(results: Results) -> str:
    if holdout := results.study.validation.holdout:
        return LATER_YEARS * any(it.facts["years"][-1] > holdout[1] for it in results.fits.values())
    return LATER_YEARS * (results.study.validation.rolling is None)
