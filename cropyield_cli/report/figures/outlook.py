"""Figures of the outlook: how it moved, what drove it, and its track record."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cropyield_cli.report.drawing.canvas import Canvas
from cropyield_cli.report.drawing.charts import chart
from cropyield_cli.report.drawing.panels import ChartAxis, ChartPanel, side_by_side
from cropyield_cli.report.drawing.pens import BLUE, DASHED, DOTTED, GREY, ORANGE, Palette, Pen, colour


def through_season(dates: pd.DataFrame, marks: Mapping[str, float], unit: str) -> Canvas:
    """The total as forecast on each date, beside levels such as last year's."""
    days = (dates["as_of"] - dates["as_of"].min()).dt.days
    names = {day: f"{date.day} {date:%b}" for day, date in zip(days, dates["as_of"], strict=True)}
    panel = ChartPanel(ChartAxis("Weather seen up to", names=names), ChartAxis(f"Mean yield ({unit})"))
    panel.band(days, dates["predicted"], dates["lower"], dates["upper"], Pen(), "Forecast")
    panel.points(days, dates["predicted"], Pen())
    for (label, level), pen in zip(marks.items(), (Pen(GREY, dashes=DASHED), Pen(ORANGE, dashes=DOTTED)), strict=False):
        panel.level(level, pen, label)
    return chart([panel], 145)


def drivers(effects: pd.DataFrame) -> Canvas:
    """From a table with a row for each period and a column for each driver."""
    panel, count = ChartPanel(ChartAxis.of(effects.index), ChartAxis("Effect on the mean yield (%)")), effects.shape[1]
    tints = {"temperature": ORANGE, "water": BLUE}
    for at, (driver, values) in enumerate(effects.items()):
        x, pen = np.arange(len(effects)) + side_by_side(at, count, 0.7), Pen(tints.get(str(driver), colour(max(at, 2))))
        panel.bars(x, values.fillna(0), 0.7 / count, pen, str(driver))
    panel.level(0)
    return chart([panel], 135)


def track_record(record: pd.DataFrame, palette: Palette) -> Canvas:
    """Each model's error and the coverage of its interval, by date."""
    dates = list(record["date"].unique())
    x = ChartAxis.of(dates, "Forecast on", ordered=True)
    error = ChartPanel(x, ChartAxis(start=0), "Root mean squared error (%)")
    coverage = ChartPanel(x, ChartAxis(start=0, end=105), "Years inside the 95% interval (%)")
    coverage.level(95)
    for model, rows in record.groupby("model", sort=False):
        for panel, values in ((error, rows["error_pct"]), (coverage, 100 * rows["held"] / rows["years"])):
            panel.line(rows["date"].map(dates.index), values, palette[str(model)], str(model))
            panel.points(rows["date"].map(dates.index), values, palette[str(model)])
    return chart([error, coverage], share_y=False)
