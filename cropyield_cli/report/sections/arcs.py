"""Each dynamic Bayesian network."""

from collections.abc import Iterator
from functools import partial

from cropyield_cli.report.blocks import Block, Figure
from cropyield_cli.report.figures import graphs as figures
from cropyield_cli.report.results import Results
from cropyield_cli.report.tables import TableBlock

LINK_COLUMNS = {
    "source": ("Node", ""),
    "lag": ("Lag (years)", "d"),
    "parent": ("Parent of yield", ""),
    "partial_correlation": ("Partial correlation", "z.2f"),
    "p_value": ("p", "#.2g"),
    "detrended_p_value": ("p about a flexible trend", "#.2g"),
    "odds_ratio": ("Odds ratio", ".2f"),
    "link_strength": ("Link strength (nats)", ".3f"),
    "strength": ("Bootstrap strength", ".2f"),
    "supported": ("Supported", ""),
}


def blocks(results: Results) -> Iterator[Block]:
    for model, strengths in results.by_model("strengths").items():
        facts, table = results.fits[model].stamp("arcs"), partial(results.of_model, model)
        yield Figure(
            f"network-{model}",
            f"The arcs of `{model}`. Width shows the share of {facts['resamples']:,} resamples that hold the arc; "
            f"unfitted arcs below {figures.WEAKEST_SHOWN:.0%} are not drawn, and a line has no arrow where the "
            "data cannot direct it. An arc is no evidence of cause.",
            figures.graph(strengths, facts["variables"], facts["order"]),
        )
        caption = (
            f"Each node of `{model}` against this year's yield. The odds ratio is that of a harvest in the lowest "
            "quarter, for one standard deviation more of the node."
        )
        yield TableBlock(f"links-{model}", caption, table("links"), LINK_COLUMNS)
        drawing = figures.forecasts(table("predictions"), table("forecasts"), results.unit)
        averaged = ", averaged over regions" if len(results.regions) > 1 else ""
        yield Figure(f"forecasts-{model}", f"Held-out forecasts of `{model}` with 95% intervals{averaged}.", drawing)
        columns = {
            "method": ("Forecast", ""),
            "years": ("Years", ""),
            "rows": ("Rows", ",d"),
            "rmse": (f"RMSE ({results.unit})", "#.3g"),
            "mae": (f"MAE ({results.unit})", "#.3g"),
            "skill": ("Skill against trend", ".2f"),
            "coverage": ("In interval", ".0%"),
        }
        yield TableBlock(
            f"forecasts-{model}", f"The model `{model}` beside two simple rules.", table("comparisons"), columns
        )
