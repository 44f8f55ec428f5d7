"""One map and one table in which readers find their own region."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from cropyield_cli.report import wording
from cropyield_cli.report.blocks import Block, Figure
from cropyield_cli.report.figures.maps import maps
from cropyield_cli.report.figures.projections import CHANGE
from cropyield_cli.report.results import Results
from cropyield_cli.report.sections import outlook
from cropyield_cli.report.states import state_of_counties
from cropyield_cli.report.tables import TableBlock, formatted

RECENT_YEARS = 5


class Measure(NamedTuple):
    """A column of the table, and the map that would go with it."""

    heading: str
    values: pd.DataFrame
    """By region: the value and, if it has one, the two ends of its interval."""
    form: str
    mapped: pd.Series
    title: str
    scale: str


def blocks(results: Results) -> Iterator[Block]:
    if len(results.regions) < 2:
        return
    recent, forecasts, changes = _recent_yields(results), list(_forecasts(results)), list(_changes(results))
    measures, names = [*forecasts, *changes, recent], _names(results)
    names = names.iloc[np.argsort(~names.index.isin(recent.values.index), kind="stable")]
    texts = {it.heading: _written(it, names.index) for it in measures}
    lead = (forecasts * results.season_under_way or changes or forecasts or [recent])[0]
    hints = [f"{', '.join(name)}: {text}" for name, text in zip(names.to_numpy(), texts[lead.heading], strict=True)]
    links = pd.DataFrame({"anchor": [f"regions-{row}" for row in range(len(names))], "text": hints}, names.index)
    yield Figure(
        "regions",
        "Point at a region for its name, or choose it to go to its row below."
        + " Grey regions have no figure." * bool(lead.mapped.reindex(results.map.ids).isna().any())
        + " Each region is known only as a point, and is drawn as the area around it." * results.map.from_points,
        maps(results.map, {lead.title: lead.mapped}, lead.scale, links=links),
    )
    caption = (
        f"Every region, in order of name{', with those that have no yields last' * (len(recent.values) < len(names))}; "
        f"your browser's search finds one. The recent yield is the mean of its last {RECENT_YEARS} harvests on record."
        + " Under each scenario is the change in expected yield." * bool(changes)
        + " In brackets are 95% intervals." * (len(measures) > 1)
    )
    saved = pd.concat([results.regions[["name", "group"]], *(it.values for it in measures)], axis=1).loc[names.index]
    shown, columns = names.assign(**texts), {it: (it, "s" * (it in texts)) for it in (*names, *texts)}
    yield TableBlock(
        "regions", caption, saved.rename_axis("region").reset_index(), columns, shown=shown, directory=True
    )


def _names(results: Results) -> pd.DataFrame:
    """Whichever of name, state, group and id tell something, in alphabetical order."""
    regions, states = results.regions, state_of_counties(results.regions)
    names = pd.DataFrame({"Region": regions["name"].fillna(regions.index.to_series())})
    if len(states):
        names["State"] = states
    if regions["group"].nunique() > 1 and not results.state_names:
        names["Group"] = regions["group"]
    if (names["Region"] != regions.index).any():
        names["Id"] = regions.index
    unaccented = "[\u0300-\u036f]"
    return names.sort_values(
        [*names], key=lambda it: it.str.normalize("NFD").str.replace(unaccented, "", regex=True).str.lower()
    )


def _written(measure: Measure, regions: pd.Index) -> list[str]:
    value, *ends = (formatted(column, measure.form) for _, column in measure.values.reindex(regions).items())
    return [f"{it}\n({' to '.join(own)})" if own and it != "–" else it for it, *own in zip(value, *ends, strict=True)]


def _recent_yields(results: Results) -> Measure:
    means = results.yields.sort_values("year").groupby("region").tail(RECENT_YEARS).groupby("region")["yield"].mean()
    relative, scale = 100 * (means / means.mean() - 1), "Difference from the mean of all regions (%)"
    heading = f"Recent yield ({results.unit})"
    return Measure(heading, means.to_frame("recent_yield"), results.yield_form, relative, "Recent yield", scale)


def _forecasts(results: Results) -> Iterator[Measure]:
    if results.outlooks:
        rows = outlook.latest(results).set_index("region")
        year = rows["year"].iloc[0]
        heading, title = f"Expected in {year} ({results.unit})", f"The yield expected in {year}"
        values, scale = rows[["predicted", "lower", "upper"]], "Difference from the trend (%)"
        yield Measure(heading, values, results.yield_form, rows["from_trend_pct"], title, scale)


def _changes(results: Results) -> Iterator[Measure]:
    for scenario in results.scenarios:
        rows = results.projected(scenario, "regions").set_index("region")
        values = rows[["change_pct", "lower_pct", "upper_pct"]].add_prefix(f"{scenario} ")
        title = wording.capitalised(wording.scenario(results.study.scenarios[scenario]))
        yield Measure(f"{scenario} (%)", values, "+z.1f", rows["change_pct"], f"{title} ({scenario})", CHANGE)
