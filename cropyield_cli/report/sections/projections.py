"""What each scenario does to yields."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

import pandas as pd

from cropyield_cli.artifacts import projections
from cropyield_cli.report import wording
from cropyield_cli.report.blocks import Answer, Block, Figure, Note
from cropyield_cli.report.drawing.canvas import Canvas
from cropyield_cli.report.figures import projections as figures
from cropyield_cli.report.figures.maps import maps
from cropyield_cli.report.results import MOST_PANELS, Results
from cropyield_cli.report.tables import TableBlock, labels, stacked
from cropyield_cli.report.wording import capitalised, counted, joined, signed

NAMES = {"scenario": ("Scenario", ""), "model": ("Model", "")}
CHANGE = {"change_pct": ("Change (%)", "+z.1f"), "lower_pct": ("2.5%", "+z.1f"), "upper_pct": ("97.5%", "+z.1f")}
SHARES = {"losing_share": ("Regions that lose", ".0%"), "extrapolated_share": ("Outside the data", ".1%")}
LOGS = {"log_change": ("Mean log change", "+z.3f"), "log_lower": ("2.5%", "+z.3f"), "log_upper": ("97.5%", "+z.3f")}
TERMS = {"baseline": ("Compared with", ""), "held_fixed": ("Held fixed", ""), "notes": ("Notes", "")}
RISK_COLUMNS = NAMES | {
    "loss_pct": ("Loss (%)", "d"),
    "baseline": ("Baseline", ".1%"),
    "under_scenario": ("Under the scenario", ".1%"),
}
REGION_COLUMNS = NAMES | labels("region", "name") | CHANGE | {"extrapolated": ("Outside the data", ".0%")}
FAR_OUTSIDE = 0.1
MOST_OPEN_ROWS = 30
RARE_COLUMNS = {
    "floored_share": ("Floored at zero", ".1%"),
    "missing_share": ("Seasons missing", ".1%"),
    "season_shift_days": ("Season shift (days)", "+z.0f"),
}


def blocks(results: Results) -> Iterator[Block]:
    summary, study = results.summary, results.study
    if summary.empty:
        return
    stamps = {it: results.stamp(projections.table(it, model, "summary")) for it, model in results.headlines.items()}
    stamp = stamps[results.scenarios[0]]
    yield (
        "A change compares the expected yield under a scenario with that under the baseline's weather, at one year's "
        "technology. Its interval spans the fitted parameters and any climate models, not the luck of a single year. "
        "“Outside the data” is the share of seasons with some weather beyond the range that the model was fitted to."
        + f" Regions are weighted {stamp['weighting']}."
        * (len(results.regions) > 1)
    )
    drawing = figures.across_models(summary, study.truth.change_pct if study.truth else {})
    yield Figure("changes", "The change under each scenario in every model, with 95% intervals.", drawing)
    production = {"production_change": (f"Change in production ({stamp['units']['production_change']})", "+z,.0f")}
    rare = {name: it for name, it in RARE_COLUMNS.items() if summary[name].abs().max() > 1e-9}
    rare |= {"used_share": ("Area covered", ".0%")} if summary["used_share"].min() < 0.995 else {}
    columns = NAMES | CHANGE | production | SHARES | rare
    yield TableBlock("changes", "Projected changes in yield.", summary, columns).in_large_units()
    terms = summary[[*NAMES, *TERMS]].replace({"notes": {"": None}})
    yield TableBlock(
        "baselines", "What each change is compared with, and holds fixed.", terms, NAMES | TERMS, folded=True
    )
    if summary["log_change"].notna().any():
        caption = (
            "The mean change in log yield, as papers give it. It differs from the percentage because it weights all "
            "regions and years alike, whatever they produce, and because a log change of −0.2 is a loss of 18%."
        )
        yield TableBlock("log-changes", caption, summary[[*NAMES, *LOGS]], NAMES | LOGS, folded=True)
    yield from _risks(results)
    yield from _by_group(results, production)
    if len(results.regions) > 1:
        yield from _by_region(results)
    if paired := [it for it in stamps if stamps[it]["paired"]]:
        caption = "The effect in each year: the scenario's yield against that of the same year's observed weather, "
        yield Figure("effects-by-year", caption + "with its 95% interval.", fans(results, paired))


def findings(results: Results) -> Iterator[Answer]:
    always = _always_held(results)
    for name in results.scenarios:
        rows, model = results.changes[name], results.headlines[name]
        own = [it for it in rows["held_fixed"][model].split(", ") if it not in always]
        sentences = [*_finding(results, name, rows), *([f"Held fixed here: {', '.join(own)}."] if own else [])]
        change, lower, upper = (f"{signed(rows[it][model])}%" for it in CHANGE)
        number, interval = ("–", "") if pd.isna(rows["change_pct"][model]) else (change, f"{lower} to {upper}")
        title = capitalised(wording.scenario(results.study.scenarios[name]))
        yield Answer(number, title, " ".join(sentences), interval)


def assumptions(results: Results) -> Iterator[Note]:
    if results.scenarios:
        yield Note(
            "Held fixed",
            f"{capitalised(', '.join(_always_held(results)))}. That leaves out the effect of more CO₂ on growth, and "
            "crops moving elsewhere. A change is that of the average year: its interval is the doubt about that "
            "average, and single years will differ by more.",
        )
    for model in results.models if results.study.scenarios else ():
        if predictors := results.study.needs_of(model).predictors:
            why = f"weather acts through {joined(predictors)}, which no scenario moves"
            yield Note("Caution", f"`{model}` forecasts and does not project: {why}.")


def _always_held(results: Results) -> list[str]:
    lists = [results.changes[name]["held_fixed"][model].split(", ") for name, model in results.headlines.items()]
    return [it for it in next(iter(lists), []) if all(it in own for own in lists)]


def _finding(results: Results, scenario: str, rows: pd.DataFrame) -> Iterator[str]:
    model, settings = results.headlines[scenario], results.study.scenarios[scenario]
    row, opening = rows.loc[model], f"Under `{scenario}`"
    if pd.isna(row["change_pct"]):
        yield f"{opening}, the model `{model}` gives no answer: {row['notes']}."
        return
    yield (
        f"{opening}, the model `{model}` expects the {results.crop_yield} to change by {signed(row['change_pct'])}% "
        f"(95% interval {signed(row['lower_pct'])}% to {signed(row['upper_pct'])}%), against {row['baseline']}."
    )
    if row["notes"]:
        yield f"{capitalised(row['notes'])}."
    if settings.detrend and abs(change := row["change_pct"]) >= 0.05:
        yield f"So those trends have {'cost' if change > 0 else 'added'} {abs(100 * change / (100 + change)):.1f}%."
    if row["lower_pct"] < -0.05 and row["upper_pct"] > 0.05:
        yield "The interval holds both a gain and a loss."
    same_regions = [it for it in rows.index if results.study.models[it].keep == results.study.models[model].keep]
    if len(changes := rows.loc[same_regions, "change_pct"].dropna()) > 1:
        models = f"study's {len(changes)} models" if len(changes) == len(rows) else f"{len(changes)} comparable models"
        yield f"The {models} range from {signed(changes.min())}% to {signed(changes.max())}%."
    for risk in results.projected(scenario, "risk").itertuples():
        if risk.loss_pct == 20 and abs(risk.scenario - risk.baseline) >= 0.01:
            chances = f"from {wording.chance(risk.baseline)} to {wording.chance(risk.scenario)}"
            yield f"The chance of a harvest 20% below the baseline's mean goes {chances}."
    if abs(shift := row["season_shift_days"]) >= 1 and not settings.shift_days:
        yield f"The season starts {counted(round(abs(shift)), 'day')} {'later' if shift > 0 else 'earlier'}."
    if (outside := row["extrapolated_share"]) >= 0.0005:
        ending = ", so this figure rests on extrapolation." if outside > FAR_OUTSIDE else "."
        yield f"In {outside:.1%} of these seasons, some of the weather lies outside the range that was fitted{ending}"
    if settings.adapt and "adapt" not in row["notes"]:
        yield "What adapting costs is ignored."


def _risks(results: Results) -> Iterator[Block]:
    spoken = {name: it for name in results.scenarios if len(it := results.projected(name, "risk").dropna())}
    if not spoken:
        return
    caption = (
        "The chance that a year's total falls so far below the baseline's mean, from its weather and other shocks, in "
        f"the model {wording.named(dict.fromkeys(results.headlines[it] for it in spoken))}."
    )
    yield Figure("risk", caption, figures.risks(spoken))
    tables = {name: stacked(results.by_projection(name, "risk")) for name in results.scenarios}
    rows = stacked({name: it.rename(columns={"scenario": "under_scenario"}) for name, it in tables.items()}, "scenario")
    caption = "The chance of a poor year in every model."
    if lacking := dict.fromkeys(rows["model"][rows["baseline"].isna()]):
        caption += f" There is none from {wording.named(lacking)}, whose slopes are those of a lasting change."
    yield TableBlock("risk", caption, rows, RISK_COLUMNS, folded=True)


def _by_group(results: Results, production: dict[str, tuple[str, str]]) -> Iterator[Block]:
    groups = results.with_group_names(results.projections("groups"))
    if groups["group"].nunique() > 1:
        ends = {"production_lower": ("2.5%", "+z,.0f"), "production_upper": ("97.5%", "+z,.0f")}
        columns = NAMES | {"group_name": ("State" if results.state_names else "Group", "")} | CHANGE | production | ends
        spoken = groups[groups["model"] == groups["scenario"].map(results.headlines)]
        caption = "Projected changes by group." + " The CSV file has every model." * (len(spoken) < len(groups))
        folded = len(spoken) > MOST_OPEN_ROWS
        yield TableBlock("changes-by-group", caption, groups, columns, folded, spoken).in_large_units()


def _by_region(results: Results) -> Iterator[Block]:
    rows = results.projections("regions").join(results.regions["name"], on="region")
    for name in results.scenarios:
        tables = islice(results.by_projection(name, "regions").items(), MOST_PANELS)
        changes = {model: it.set_index("region")["change_pct"] for model, it in tables}
        caption = f"The change in each region under `{name}`: {wording.scenario(results.study.scenarios[name])}."
        caption += " All scenarios share one scale." * (len(results.scenarios) > 1)
        yield Figure(f"map-{name}", caption, maps(results.map, changes, figures.CHANGE, spanning=rows["change_pct"]))
    caption = "Projected changes by region, in every model."
    yield TableBlock("changes-by-region", caption, rows, REGION_COLUMNS, folded=True)


def fans(results: Results, scenarios: list[str]) -> Canvas:
    by_model: dict[str, dict[str, pd.DataFrame]] = defaultdict(dict)
    for scenario in scenarios:
        for model, years in results.by_projection(scenario, "years").items():
            by_model[model][scenario] = years
    return figures.over_time(dict(islice(by_model.items(), MOST_PANELS)))
