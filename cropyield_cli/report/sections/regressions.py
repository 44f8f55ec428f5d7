"""Regressions side by side, as a paper prints them."""

import math
from collections.abc import Iterator

import pandas as pd

from cropyield_cli.report import wording
from cropyield_cli.report.blocks import Block
from cropyield_cli.report.results import Results
from cropyield_cli.report.tables import TableBlock, cell, written

OPEN_TERMS = 16
SMALLEST_SHOWN = 0.01
"""Terms are scaled by hundreds until their coefficients are about this large."""


def coefficients(results: Results) -> dict[str, pd.DataFrame]:
    """The coefficients, by term, of each model whose terms the study chose."""
    models = [it for it in results.weather_models if not results.family(it).chooses_terms]
    return {model: results.of_model(model, "coefficients").set_index("term") for model in models}


def blocks(results: Results) -> Iterator[Block]:
    tables = coefficients(results)
    terms = list(dict.fromkeys(it for model in tables for it in (*tables[model].index, *results.left_out_terms(model))))
    if not terms:
        return
    saved, shown, factors = [], [], _factors(pd.concat(tables.values()))
    for term in terms:
        found = {model: table.loc[term] for model, table in tables.items() if term in table.index}
        unit = next((it["per"] for it in found.values()), "")
        factor = factors.get(unit, 1)
        per = unit if factor == 1 else f"{factor:,} {unit}"
        values = {name: {model: it[name] * factor for model, it in found.items()} for name in ("estimate", "sd")}
        saved += [[term, per, name, *map(own.get, tables)] for name, own in values.items()]
        pairs = [_estimate_and_error(values, model, term in results.left_out_terms(model)) for model in tables]
        label = term if factor == 1 else f"{term} / {factor:,}"
        shown += [[label, *(it for it, _ in pairs)], ["", *(it for _, it in pairs)]]
    about = pd.DataFrame({model: _about(results, model) for model in tables}, dtype=object).dropna(how="all")
    saved += [[label, None, None, *row] for label, *row in about.itertuples()]
    forms = {"N": ",d", "Regions": ",d", "R²": ".3f"}
    shown += [[label, *(cell(it, forms.get(label, "")) for it in row)] for label, *row in about.itertuples()]
    # A name with a space at its end is no model's, so these cannot clash.
    keys = [name + " " * (name in tables) for name in ("row", "per", "statistic")]
    yield TableBlock(
        "regressions",
        "Regressions side by side, with standard errors in brackets. Degree days are in °C day and rain in mm, before "
        "any division. R² counts the effects and trends as explained.",
        pd.DataFrame(saved, columns=[*keys, *tables], dtype=object),
        written(["", *tables], texts=1),
        folded=len(terms) > OPEN_TERMS,
        shown=pd.DataFrame(shown),
        rule=2 * len(terms),
    )


def _factors(coefficients: pd.DataFrame) -> dict[str, int]:
    """By unit, so that terms which are alike can be compared."""
    sizes = coefficients[["estimate", "sd"]].abs().max(axis=1).groupby(coefficients["per"].to_numpy()).median()
    return {
        str(unit): 100 ** max(0, math.ceil(math.log(SMALLEST_SHOWN / it, 100))) for unit, it in sizes.items() if it > 0
    }


def _estimate_and_error(values: dict[str, dict[str, float]], model: str, left_out: bool) -> tuple[str, str]:
    """Both to the place of the error's second digit."""
    if model not in values["sd"]:
        return "left out" if left_out else "", ""
    estimate, error = values["estimate"][model], values["sd"][model]
    form = f",.{min(max(1 - math.floor(math.log10(error)), 0), 6) if error > 0 else 3}f"
    return cell(estimate, f"z{form}"), f"({cell(error, form)})"


def _about(results: Results, model: str) -> dict[str, object]:
    settings, facts = results.study.models[model], results.fits[model].facts
    response = results.effect_unit(model)
    heat = facts.get("threshold", settings.terms.threshold)
    return {
        "Estimator": results.family(model).description,
        "Response": response if results.family(model).validated else f"change in {response}",
        "Heat from, °C": f"{results.thresholds[-1] if heat is None else heat:g}",
        "Effects": wording.effects(settings),
        "Trends": wording.trends(settings, by_group=results.regions["group"].nunique() > 1),
        "Weights": settings.weights.replace("-", " "),
        "Errors": wording.errors(settings),
        "Years": wording.periods(settings) or f"{facts['years'][0]}–{facts['years'][-1]}",
        "Regions": facts["regions"],
        "N": facts["rows"],
        "R²": facts.get("r2"),
    }
