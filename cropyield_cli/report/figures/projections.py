"""Figures of projected changes."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cropyield_cli.report.figures import style


def across_models(summary: pd.DataFrame, truth: Mapping[str, float]) -> Figure:
    models, scenarios = list(summary["model"].unique()), list(summary["scenario"].unique())
    figure = style.new_figure(1.1 + len(models) * (0.14 + 0.1 * len(scenarios)))
    axes = figure.subplots()
    for index, scenario in enumerate(scenarios):
        rows, tint = summary[summary["scenario"] == scenario], style.colour(index)
        y = rows["model"].map(models.index) + 0.6 / len(scenarios) * (index - (len(scenarios) - 1) / 2)
        axes.hlines(y, rows["lower_pct"], rows["upper_pct"], color=tint)
        axes.plot(rows["change_pct"], y, "osD^v"[index % 5], color=tint, markersize=4, label=scenario)
        if scenario in truth:
            axes.axvline(
                truth[scenario], color=tint, linestyle="--", linewidth=0.8, label=f"{scenario}, simulated truth"
            )
    axes.axvline(0, color=style.GREY, linewidth=0.6, zorder=0)
    axes.set_yticks(np.arange(len(models)), models)
    axes.set(xlabel="Change in expected yield (%)", ylim=(len(models) - 0.5, -0.5))
    style.legend_above(figure, axes)
    return figure


def over_time(years: Mapping[str, Mapping[str, pd.DataFrame]]) -> Figure:
    """A panel for each model, with a fan for each scenario."""
    figure, axes = style.panels(list(years), "Year", "Change in expected yield (%)")
    scenarios = list(dict.fromkeys(name for fans in years.values() for name in fans))
    for panel, fans in zip(axes, years.values(), strict=True):
        for name, fan in fans.items():
            tint = style.colour(scenarios.index(name))
            style.band(panel, fan["year"], fan["change_pct"], fan["lower_pct"], fan["upper_pct"], name, tint)
        style.zero_line(panel)
        style.whole_years(panel)
    style.legend_above(figure, axes[0])
    return figure
