"""Figures of projected changes, and of the climate models behind them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cropyield_cli.report.drawing.canvas import Canvas
from cropyield_cli.report.drawing.charts import chart, rows_height
from cropyield_cli.report.drawing.panels import ChartAxis, ChartPanel, side_by_side
from cropyield_cli.report.drawing.pens import DASHED, GREY, GUIDE, ORANGE, Pen, colour
from cropyield_cli.variables import RAIN, TMAX, TMIN

CHANGE = "Change in expected yield (%)"
MARKERS = ("circle", "square", "diamond", "triangle", "cross")
BIAS_TITLES = {TMIN: "Daily minimum (°C)", TMAX: "Daily maximum (°C)", RAIN: "Rain (%)"}
MOST_BIASES = 40


def across_models(summary: pd.DataFrame, truth: Mapping[str, float]) -> Canvas:
    """A row for each model and a colour for each scenario, or the reverse where the scenarios are more."""
    row, series = (
        ("model", "scenario")
        if truth or summary["model"].nunique() >= summary["scenario"].nunique()
        else ("scenario", "model")
    )
    labels, names = list(summary[row].unique()), list(summary[series].unique())
    panel = ChartPanel(ChartAxis(CHANGE), ChartAxis.of(labels).downwards())
    panel.divider(0)
    for index, name in enumerate(names):
        rows, pen = summary[summary[series] == name], Pen(colour(index), marker=MARKERS[index % 5], radius=1.8)
        y = rows[row].map(labels.index) + side_by_side(index, len(names), 0.6)
        panel.horizontals(y, rows["lower_pct"], rows["upper_pct"], pen)
        panel.points(rows["change_pct"], y, pen, name)
        if name in truth:
            panel.divider(truth[name], Pen(pen.colour, 0.8, DASHED), f"{name}, simulated truth")
    return chart([panel], rows_height(labels, 12 + 8 * len(names)))


def over_time(years: Mapping[str, Mapping[str, pd.DataFrame]]) -> Canvas:
    """A panel for each model, with a fan for each scenario."""
    panels = [ChartPanel(ChartAxis("Year", years=True), ChartAxis(CHANGE), model) for model in years]
    scenarios = list(dict.fromkeys(name for fans in years.values() for name in fans))
    for panel, fans in zip(panels, years.values(), strict=True):
        panel.level(0)
        for name, fan in fans.items():
            pen = Pen(colour(scenarios.index(name)))
            panel.band(fan["year"], fan["change_pct"], fan["lower_pct"], fan["upper_pct"], pen, name)
            if len(fan) == 1:
                panel.verticals(fan["year"], fan["lower_pct"], fan["upper_pct"], pen)
    return chart(panels, 135)


def risks(tables: Mapping[str, pd.DataFrame]) -> Canvas:
    """A panel for each loss, with a line from the baseline's chance to the scenario's."""
    x, y = ChartAxis("Chance in any one year (%)", start=0), np.arange(len(tables))
    losses = next(iter(tables.values()))["loss_pct"]
    panels = [ChartPanel(x, ChartAxis.of(tables).downwards(), f"A loss of {it}% or more") for it in losses]
    for at, panel in enumerate(panels):
        before, after = ([100 * it[column].iloc[at] for it in tables.values()] for column in ("baseline", "scenario"))
        panel.horizontals(y, before, after, Pen(GREY))
        panel.points(before, y, Pen(radius=2.2, hollow=True), "Baseline")
        panel.points(after, y, Pen(radius=2.2), "Scenario")
    return chart(panels, rows_height(list(tables), 20))


def carried_trends(tables: Mapping[str, pd.DataFrame]) -> Canvas:
    """A panel for each model, with a line for each group."""
    panels = [
        ChartPanel(ChartAxis("Year", years=True), ChartAxis("Gain since the first year"), title) for title in tables
    ]
    for panel, table in zip(panels, tables.values(), strict=True):
        gains, last = table.pivot(index="year", columns="group", values="effect"), table["year"][table["fitted"]].max()
        panel.level(0)
        for part, pen in ((gains.loc[:last], Pen(width=0.7)), (gains.loc[last:], Pen(GREY, 0.7, DASHED))):
            for line in part.to_numpy().T:
                panel.line(part.index, line, pen)
    return chart(panels, share_y=False)


def biases(table: pd.DataFrame) -> Canvas:
    """A row for each `label`, and a panel for each variable."""
    labels, panels = list(table["label"].unique()[:MOST_BIASES]), []
    for name in (it for it in BIAS_TITLES if it in set(table["variable"])):
        own = table[(table["variable"] == name) & table["label"].isin(labels)]
        per_unit = 100 / own["observed"].where(own["observed"] > 0) if name == RAIN else 1
        raw, used = ((own[it] - own["observed"]) * per_unit for it in ("raw", "adjusted"))
        row = own["label"].map(labels.index)
        reach = 1.15 * max(10 if name == RAIN else 1, raw.abs().max(), used.abs().max())
        panel = ChartPanel(ChartAxis(start=-reach, end=reach), ChartAxis.of(labels).downwards(), BIAS_TITLES[name])
        panel.divider(0)
        panel.horizontals(row, raw, used, GUIDE)
        panel.points(raw, row, Pen(ORANGE, radius=3, hollow=True), "As given")
        panel.points(used, row, Pen(radius=1.2), "As used")
        panels.append(panel)
    return chart(panels, rows_height(labels, 15))
