"""Figures of the data and of held-out predictions."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cropyield_cli.report.drawing.canvas import Canvas
from cropyield_cli.report.drawing.charts import chart
from cropyield_cli.report.drawing.panels import ChartAxis, ChartPanel
from cropyield_cli.report.drawing.pens import BLACK, GREY, ORANGE, Palette, Pen


def yields_by_year(yields: pd.DataFrame, unit: str) -> Canvas:
    by_year, x = yields.groupby("year")["yield"], ChartAxis("Harvest year", years=True)
    counts = by_year.size()
    spread = by_year.quantile(np.array([0.1, 0.5, 0.9])).unstack().reindex(range(counts.index[0], counts.index[-1] + 1))
    levels, reporting = (
        ChartPanel(x, ChartAxis(f"Yield ({unit})")),
        ChartPanel(x, ChartAxis("Regions with a yield", start=0)),
    )
    levels.band(spread.index, spread[0.5], spread[0.1], spread[0.9], Pen())
    levels.points(spread.index, spread[0.5], Pen(radius=0.8))
    reporting.bars(counts.index, counts, 0.8, Pen(GREY))
    return chart([levels, reporting] if counts.max() > 1 else [levels], share_y=False)


def predicted_totals(totals: Mapping[str, pd.DataFrame], unit: str) -> Canvas:
    panels = [
        ChartPanel(ChartAxis("Held-out year", years=True), ChartAxis(f"Mean yield ({unit})"), model) for model in totals
    ]
    for panel, table in zip(panels, totals.values(), strict=True):
        year, observed, lower, upper = (table[it].to_numpy() for it in ("year", "observed", "lower", "upper"))
        inside = (lower <= observed) & (observed <= upper)
        panel.verticals(year, lower, upper, Pen(width=2.2, opacity=0.3), "95% interval")
        panel.points(year, table["predicted"], Pen(marker="dash", radius=2), "Predicted")
        panel.points(year[inside], observed[inside], Pen(BLACK, radius=0.8), "Observed")
        panel.points(year[~inside], observed[~inside], Pen(ORANGE, marker="cross"), "Observed, outside it")
    return chart(panels)


def error_distributions(predictions: Mapping[str, pd.DataFrame], unit: str, palette: Palette) -> Canvas:
    """The end bins hold all errors beyond them."""
    errors = {model: (rows["observed"] - rows["predicted"]).dropna() for model, rows in predictions.items()}
    every = pd.concat(errors.values())
    reach = every.abs().quantile(0.998) or 1
    edges = np.linspace(-reach, reach, int(np.clip(np.sqrt(len(every) / len(errors)), 8, 50)))
    panel = ChartPanel(
        ChartAxis(f"Observed less predicted yield ({unit})"), ChartAxis("Share of held-out yields (%)", start=0)
    )
    panel.divider(0)
    for model, values in errors.items():
        share = 100 * np.histogram(values.clip(-reach, reach), edges)[0] / len(values)
        panel.line((edges[1:] + edges[:-1]) / 2, share, palette[model], model)
    return chart([panel], 135)
