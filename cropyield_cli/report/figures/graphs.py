"""Figures of a dynamic network."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cropyield_cli.report.drawing.canvas import LINE, WIDTH, Canvas, text_width
from cropyield_cli.report.drawing.charts import chart, legend
from cropyield_cli.report.drawing.panels import ChartAxis, ChartPanel
from cropyield_cli.report.drawing.pens import BLACK, DASHED, GREY, ORANGE, Pen, colour

WEAKEST_SHOWN = 0.2
CLEAR_DIRECTION = 0.6
ROW_HEIGHT, CLEARANCE = 34, 4
KINDS = {
    "supported": ("Supported by the data", Pen(ORANGE)),
    "fitted": ("In the fitted network", Pen()),
    "other": ("In resamples only", Pen(GREY, dashes=DASHED)),
}


def graph(strengths: pd.DataFrame, variables: Sequence[str], order: int) -> Canvas:
    """A column of nodes for each year. Places are complex numbers: x + iy."""
    canvas, half = Canvas(ROW_HEIGHT * (len(variables) + 0.8)), max(map(text_width, variables)) / 2 + 6
    columns = np.linspace(0.68 * WIDTH, half + 10, order + 1)
    nodes = {
        (name, lag): complex(x, ROW_HEIGHT * (row + 1.2))
        for lag, x in enumerate(columns)
        for row, name in enumerate(variables)
    }
    for lag, x in enumerate(columns):
        canvas.text(x, LINE, {0: "This year", 1: "A year earlier"}.get(lag, f"{lag} years earlier"))
    # A pair within one year is listed both ways: draw it once, as fitted or else as it more often points.
    arcs = strengths[strengths["fitted"] | (strengths["strength"] >= WEAKEST_SHOWN)]
    pair = [(frozenset((it.source, it.target)) if it.lag == 0 else it.Index) for it in arcs.itertuples()]
    arcs = arcs.assign(pair=pair).sort_values(["fitted", "direction"]).drop_duplicates("pair", keep="last")
    for arc in arcs.sort_values("strength").itertuples():
        start = nodes[arc.source, arc.lag] + half + CLEARANCE
        end = nodes[arc.target, 0] + (half + CLEARANCE) * (-1 if arc.lag else 1)
        bulge = 0.08j * (arc.lag - 1) * abs(end - start) if arc.lag else min(0.9 * abs(end - start), 0.4 * WIDTH)
        pen = KINDS["supported" if arc.supported else "fitted" if arc.fitted else "other"][1]
        undirected = arc.reversible or (not arc.fitted and arc.direction < CLEAR_DIRECTION)
        _draw_arc(canvas, start, end, bulge, replace(pen, width=0.4 + 2.6 * arc.strength), not undirected)
    for (name, _), place in nodes.items():
        canvas.path(
            f"M{place.real - half:.1f} {place.imag - 9:.1f}h{2 * half}v18h-{2 * half}z", "white", Pen("#444444", 0.7)
        )
        canvas.text(place.real, place.imag, name)
    legend(canvas, ((label, "line", pen) for label, pen in KINDS.values()))
    return canvas


def _draw_arc(canvas: Canvas, start: complex, end: complex, bulge: complex, pen: Pen, arrow: bool) -> None:
    """A quadratic Bézier curve, whose control point lies `bulge` from halfway."""
    control, along = (start + end) / 2 + bulge, np.linspace(0, 1, 30)
    if arrow:
        back = (control - end) / abs(control - end) * (4 + 1.5 * pen.width)
        head = end + back * np.array([0, 1 + 0.4j, 1 - 0.4j])
        canvas.draw("area", head.real, head.imag, pen)
        end += back
    curve = (1 - along) ** 2 * start + 2 * along * (1 - along) * control + along**2 * end
    canvas.draw("line", curve.real, curve.imag, pen)


def forecasts(given_weather: pd.DataFrame, year_ahead: pd.DataFrame, unit: str) -> Canvas:
    tables = {"Given the season's weather": given_weather, "From earlier years alone": year_ahead}
    panels = [
        ChartPanel(ChartAxis("Held-out year", years=True), ChartAxis(f"Yield ({unit})"), title) for title in tables
    ]
    for panel, rows in zip(panels, tables.values(), strict=True):
        means = rows.groupby("year", as_index=False).mean(numeric_only=True)
        panel.band(means["year"], means["predicted"], means["lower"], means["upper"], Pen(), "Network")
        for column, label, index in (("trend", "Trend", 1), ("last_year", "Same as last year", 2)):
            if column in means:
                panel.line(means["year"], means[column], Pen(colour(index), 0.8, DASHED), label)
        panel.points(means["year"], means["observed"], Pen(BLACK, radius=1.2), "Observed")
    return chart(panels)
