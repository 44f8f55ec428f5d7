"""Figures of the data and of held-out predictions."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cropyield_cli.report.figures import style


def yields_by_year(yields: pd.DataFrame, unit: str) -> Figure:
    by_year = yields.groupby("year")["yield"]
    counts = by_year.size()
    spread = by_year.quantile(np.array([0.1, 0.5, 0.9])).unstack().reindex(range(counts.index[0], counts.index[-1] + 1))
    figure = style.new_figure(2.3)
    axes = figure.subplots(1, 1 + (counts.max() > 1), squeeze=False)[0]
    style.band(axes[0], spread.index.to_series(), spread[0.5], spread[0.1], spread[0.9])
    axes[0].set_ylabel(f"Yield ({unit})")
    for panel in axes[1:]:
        panel.bar(counts.index, counts, color=style.GREY)
        panel.set_ylabel("Regions with a yield")
    for panel in axes:
        panel.set_xlabel("Harvest year")
        style.whole_years(panel)
    return figure


def predicted_totals(totals: Mapping[str, pd.DataFrame], unit: str) -> Figure:
    figure, axes = style.panels(list(totals), "Held-out year", f"Mean yield ({unit})")
    for panel, table in zip(axes, totals.values(), strict=True):
        panel.vlines(
            table["year"],
            table["lower"],
            table["upper"],
            color=style.BLUE,
            alpha=0.3,
            linewidth=2.2,
            label="95% interval",
        )
        panel.plot(table["year"], table["predicted"], "_", color=style.BLUE, markersize=4.5, label="Predicted")
        inside = table["observed"].between(table["lower"], table["upper"])
        panel.plot(table["year"][inside], table["observed"][inside], "o", color="black", markersize=2, label="Observed")
        panel.plot(
            table["year"][~inside], table["observed"][~inside], "x", color=style.ORANGE, label="Observed, outside it"
        )
        style.whole_years(panel)
    style.legend_above(figure, axes[0])
    return figure


def error_distributions(predictions: Mapping[str, pd.DataFrame], unit: str, palette: style.Palette) -> Figure:
    errors = {model: rows["observed"] - rows["predicted"] for model, rows in predictions.items()}
    every = pd.concat(errors.values())
    reach = every.abs().quantile(0.998) or 1
    edges = np.linspace(-reach, reach, int(np.clip(np.sqrt(len(every) / len(errors)), 8, 50)))
    figure = style.new_figure(2.6)
    axes = figure.subplots()
    for model, values in errors.items():
        share = 100 * np.histogram(values, edges)[0] / len(values)
        axes.plot((edges[1:] + edges[:-1]) / 2, share, label=model, **palette[model])
    axes.axvline(0, color=style.GREY, linewidth=0.6, zorder=0)
    axes.set(xlabel=f"Observed less predicted yield ({unit})", ylabel="Share of held-out yields (%)", ylim=(0, None))
    style.legend_above(figure, axes)
    return figure
