"""What each scenario does to yields."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

import pandas as pd

from cropyield_cli.report import wording
from cropyield_cli.report.blocks import Block, Figure, Table
from cropyield_cli.report.figures import projections as figures
from cropyield_cli.report.figures.maps import maps
from cropyield_cli.report.results import MOST_PANELS, Results, stacked

NAMES = {"scenario": ("Scenario", ""), "model": ("Model", "")}
CHANGE = {"change_pct": ("Change (%)", "+.1f"), "lower_pct": ("2.5%", "+.1f"), "upper_pct": ("97.5%", "+.1f")}
SUMMARY_COLUMNS = (
    NAMES
    | CHANGE
    | {
        "log_change": ("Mean log change", "+.3f"),
        "losing_share": ("Regions that lose", ".0%"),
        "extrapolated_share": ("Outside the data", ".1%"),
    }
)
RARE_COLUMNS = {
    "floored_share": ("Floored at zero", ".1%"),
    "missing_share": ("Seasons missing", ".1%"),
    "season_shift_days": ("Season shift (days)", "+.0f"),
}
VARIANCE_COLUMNS = NAMES | {name: (name.capitalize(), ".0%") for name in ("parameters", "climate model", "weather")}


def blocks(results: Results) -> Iterator[Block]:
    summary, study = results.summary, results.study
    if summary.empty:
        return
    scenarios = list(summary["scenario"].unique())
    weighting = results.stamp(f"project/{scenarios[0]}/{summary['model'][0]}/summary")["weighting"]
    yield (
        "A change compares the expected yield under a scenario with that under the baseline's weather, at one year's "
        "technology. Its interval spans the fitted parameters and any climate models, not the luck of a single year. "
        f"Regions are weighted {weighting}."
    )
    drawing = figures.across_models(summary, study.truth.change_pct if study.truth else {})
    yield Figure("changes", "The change under each scenario in every model, with 95% intervals.", drawing)
    columns = SUMMARY_COLUMNS | {name: it for name, it in RARE_COLUMNS.items() if summary[name].abs().max() > 1e-9}
    yield Table("changes", "Projected changes in yield.", summary, columns)
    if len(results.regions) > 1:
        yield from _by_region(results, scenarios)
    if ensembles := [name for name in scenarios if study.scenarios[name].years]:
        yield from _ensembles(results, ensembles)


def _by_region(results: Results, scenarios: list[str]) -> Iterator[Block]:
    tables = {scenario: results.by_projection(scenario, "regions") for scenario in scenarios}
    for scenario, by_model in tables.items():
        changes = {model: it.set_index("region")["change_pct"] for model, it in islice(by_model.items(), MOST_PANELS)}
        caption = f"The change in each region under {scenario}: {wording.scenario(results.study.scenarios[scenario])}."
        yield Figure(f"map-{scenario}", caption, maps(results.map, changes, "Change in expected yield (%)"))
    every = stacked({scenario: stacked(by_model) for scenario, by_model in tables.items()}, "scenario")
    columns = (
        NAMES
        | {"region": ("Region", ""), "name": ("Name", "")}
        | CHANGE
        | {"extrapolated": ("Outside the data", ".0%")}
    )
    yield Table(
        "changes-by-region",
        "Projected changes by region.",
        every.join(results.regions["name"], on="region"),
        columns,
        folded=True,
    )


def _ensembles(results: Results, scenarios: list[str]) -> Iterator[Block]:
    fans: dict[str, dict[str, pd.DataFrame]] = defaultdict(dict)
    for scenario in scenarios:
        for model, years in results.by_projection(scenario, "years").items():
            fans[model][scenario] = years
    caption = "The change in each future year, with its 95% interval over parameters and climate models."
    yield Figure("changes-over-time", caption, figures.over_time(dict(islice(fans.items(), MOST_PANELS))))
    shares = [
        {"scenario": scenario, "model": model} | parts.set_index("source")["share"].to_dict()
        for scenario in scenarios
        for model, parts in results.by_projection(scenario, "variance").items()
    ]
    yield Table(
        "variance", "Where the variance of a future year's change comes from.", pd.DataFrame(shares), VARIANCE_COLUMNS
    )
