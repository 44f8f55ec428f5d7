"""Figures of how yield responds to weather."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from cropyield_cli.report.drawing.canvas import Canvas
from cropyield_cli.report.drawing.charts import chart
from cropyield_cli.report.drawing.panels import ChartAxis, ChartPanel, side_by_side
from cropyield_cli.report.drawing.pens import BLACK, BLUE, GREEN, GREY, ORANGE, PINK, SKY, YELLOW, Palette, Pen, colour

MOST_BANDS = 2
MOST_LABELS = 40
CAUSE_COLOURS = {
    "heat": ORANGE,
    "drought": YELLOW,
    "excess water": BLUE,
    "warmth": PINK,
    "frost": SKY,
    "predictors": GREEN,
    "unexplained": "#cccccc",
}


def temperature_response(curves: Mapping[str, pd.DataFrame], days: pd.Series, unit: str, palette: Palette) -> Canvas:
    """`days` is by the lower edge of each degree. Its first and last hold all the time beyond them."""
    x = ChartAxis("Temperature (°C)")
    above, below = (
        ChartPanel(x, ChartAxis(f"Effect of one day ({unit})")),
        ChartPanel(x, ChartAxis("Days a season", start=0)),
    )
    _curves(above, curves, "temperature", palette)
    ends = np.isin(np.arange(len(days)), [0, len(days) - 1])
    below.bars(days.index[~ends] + 0.5, days[~ends], 0.9, Pen(GREY))
    below.bars(days.index[ends] + 0.5, days[ends], 0.9, Pen("#555555"))
    return chart([above, below], [175, 60], most_columns=1, share_y=False)


def rain_response(curves: Mapping[str, pd.DataFrame], unit: str, palette: Palette) -> Canvas:
    panel = ChartPanel(ChartAxis("Rain in the season (mm)"), ChartAxis(f"Effect ({unit})"))
    _curves(panel, curves, "precip", palette)
    return chart([panel], 150)


def _curves(panel: ChartPanel, curves: Mapping[str, pd.DataFrame], x: str, palette: Palette) -> None:
    """Among many curves only the first gets its interval, or they would hide each other."""
    panel.level(0)
    for index, (model, curve) in enumerate(curves.items()):
        if index == 0 or len(curves) <= MOST_BANDS:
            panel.band(curve[x], curve["effect"], curve["lower"], curve["upper"], palette[model], model)
        else:
            panel.line(curve[x], curve["effect"], replace(palette[model], width=0.9), model)


def by_period(effects: Mapping[str, Mapping[str, pd.DataFrame]], periods: ChartAxis, unit: str) -> Canvas:
    """A panel for each outer key, and within it a series for each inner key, at each row's `position`."""
    panels = [ChartPanel(periods, ChartAxis(f"Effect ({unit})"), title) for title in effects]
    for panel, series in zip(panels, effects.values(), strict=True):
        panel.level(0)
        for index, (label, table) in enumerate(series.items()):
            x, pen = table["position"] + side_by_side(index, len(series), 0.4), Pen(colour(index))
            panel.verticals(x, table["lower"], table["upper"], pen)
            panel.points(x, table["effect"], pen, label)
    return chart(panels, 115, most_columns=2, share_y=False)


def inclusion(coefficients: Mapping[str, pd.DataFrame]) -> Canvas:
    table = pd.DataFrame({model: it.set_index("term")["inclusion"] for model, it in coefficients.items()})
    panel, count = ChartPanel(ChartAxis.of(table.index), ChartAxis("Inclusion probability", 0, 1)), table.shape[1]
    for index, model in enumerate(coefficients):
        x = np.arange(len(table)) + side_by_side(index, count, 0.8)
        panel.bars(x, table[model].fillna(0), 0.8 / count, Pen(colour(index)), model)
    return chart([panel], 150)


def causes(effects: pd.DataFrame, unit: str) -> Canvas:
    """From (year, cause) effects: gains are stacked upwards and losses downwards."""
    panel = ChartPanel(ChartAxis.of(effects.index, "Harvest year"), ChartAxis(f"Departure from trend ({unit})"))
    x, gains, losses = np.arange(len(effects)), np.zeros(len(effects)), np.zeros(len(effects))
    for cause in map(str, effects):
        values, pen = effects[cause].fillna(0).to_numpy(), Pen(CAUSE_COLOURS.get(cause, "#666666"))
        panel.bars(x, values, 0.7, pen, cause, base=np.where(values > 0, gains, losses))
        gains, losses = gains + np.maximum(values, 0), losses + np.minimum(values, 0)
    panel.level(0)
    panel.points(x, effects.sum(axis=1), Pen(BLACK, marker="diamond", radius=2), "in all")
    return chart([panel], 160)


def trends(table: pd.DataFrame, unit: str) -> Canvas:
    lines = table.pivot(index="year", columns="group", values="effect")
    panel = ChartPanel(ChartAxis("Harvest year", years=True), ChartAxis(f"Gain since {lines.index[0]} ({unit})"))
    for group, gains in lines.items():
        panel.line(lines.index, gains, Pen(width=0.8, opacity=0.75))
        if 1 < lines.shape[1] <= MOST_LABELS:
            panel.end_labels[str(group)[:32]] = lines.index[-1], gains.iloc[-1]
    return chart([panel], max(150, 8.5 * len(panel.end_labels)))
