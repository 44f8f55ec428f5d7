"""A network's own artifacts: its arcs, its forecasts beside two simple rules, and its finding in words."""

from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from cropyield_cli import progress
from cropyield_cli.artifacts.fits import IN_YIELD_UNITS, FitWriter
from cropyield_cli.artifacts.network import SavedNetwork, write_network
from cropyield_cli.fit.inputs import Inputs, Split
from cropyield_cli.fit.predictions import Predictions, predict_held_out
from cropyield_cli.fit.scores import KEY, score
from cropyield_cli.models.network.bootstrap import FEWEST_SHIFTS, Support, averaged_network
from cropyield_cli.models.network.family import NetworkFit, NetworkForecaster
from cropyield_cli.models.network.inference import Link, link
from cropyield_cli.models.network.model import FittedNetwork, search_of
from cropyield_cli.models.network.search import by_node
from cropyield_cli.models.network.series import OUTCOME, Normals
from cropyield_cli.models.panel import Floats, Panel, as_yield
from cropyield_cli.models.posterior import Timeline
from cropyield_cli.study.families.network import NetworkModel

STABLE_STRENGTH = 0.85
MOSTLY_FILLED = 0.5
COMPARED = ("rows", "rmse", "mae", "mape", "coverage", "skill")


def write_artifacts(
    files: FitWriter,
    inputs: Inputs,
    fit: NetworkFit,
    folds: Sequence[tuple[Split, NetworkFit]],
    held_out: Predictions,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """Returns the facts for `fit.json`. A network without weather is only a baseline, and has none of these."""
    network, support, records = fit.network, fit.support, inputs.records
    if support is None or fit.covariance is None:
        return {}
    forecasts = pd.concat([_year_ahead(fold, split, inputs, rng) for split, fold in folds])
    forecasts = forecasts.sort_values(KEY, ignore_index=True)
    comparisons = _comparisons(held_out.rows, forecasts)
    for name, table in {"forecasts": forecasts, "comparisons": comparisons}.items():
        files.table(name, table, dict.fromkeys(IN_YIELD_UNITS, records.unit))

    scale, unit = network.normals.scale.copy(), files.unit
    if network.outcome.latest_area is not None and files.response == "level":
        scale[OUTCOME] *= np.nanmean(network.outcome.latest_area)
        unit += " × area"
    tables = _arc_tables(network, support, scale)
    finding = f"{_on_arcs(network.model, support, tables['strengths'])} {_on_errors(comparisons, records.unit)}"
    facts = _facts(network, support, unit) | {"finding": finding}
    units = dict.fromkeys(("coefficient", "sd", "lower", "upper"), "the target's unit per the source's")
    for name, table in tables.items():
        files.table(name, table, units | {"link_strength": "nats"}, **facts)

    ends = np.nanmin(network.series, axis=(0, 1)), np.nanmax(network.series, axis=(0, 1))
    write_network(files, SavedNetwork(network.model.nodes, fit.covariance, network.normals, *ends))
    progress.log.info("fit: %s: %s", files.model, finding)
    return facts


def _facts(network: FittedNetwork, support: Support, unit: str) -> dict[str, Any]:
    settings = network.model
    return {
        "outcome": settings.outcome,
        "variables": settings.names,
        "variable_units": dict(zip(settings.names, [unit, *network.design.units], strict=True)),
        "order": settings.order,
        "search": settings.search if settings.structure is None else "given",
        "folded_rows": len(network.folded.rows),
        "effective_rows": float(network.effective.count[0]),
        "resamples": settings.resamples,
        "skipped_resamples": support.skipped,
        "threshold": support.threshold,
        "null_threshold": support.null_threshold,
        "shifts": len(support.null),
        "supported": int(support.supported.sum()),
    }


def _arc_tables(network: FittedNetwork, support: Support, scale: Floats) -> dict[str, pd.DataFrame]:
    """The tables `strengths`, `arcs` and `links`. `scale` is each variable's standard deviation in the units wanted."""
    model, fitted = network.model, network.arcs
    search, variables = search_of(model), len(model.names)
    target, source = np.indices(fitted.shape)
    columns = {
        "source": np.array(model.names)[source % variables],
        "target": np.array(model.names)[target],
        "lag": source // variables,
        "strength": support.strengths.strength,
        "direction": support.strengths.direction,
        "fitted": fitted,
        "reversible": network.reversible,
        "averaged": averaged_network(support.strengths, support.threshold),
        "stable": averaged_network(support.strengths, STABLE_STRENGTH),
        "required": by_node(search.required),
        "supported": support.supported,
    }

    def listed(arcs: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame({name: values[arcs] for name, values in columns.items()})

    def measured(arcs: np.ndarray) -> pd.DataFrame:
        links = [
            asdict(link(network.effective, network.graph, parent, child, scale[child] / scale[parent % variables]))
            for child, parent in np.argwhere(arcs).tolist()
        ]
        return listed(arcs).join(pd.DataFrame(links, columns=[it.name for it in fields(Link)], dtype=float))

    links = measured((target == OUTCOME) & (source != OUTCOME)).rename(columns={"fitted": "parent"})
    return {
        "strengths": listed(by_node(search.allowed | search.required) | fitted),
        "arcs": measured(fitted),
        "links": links.assign(detrended_p_value=support.detrended_p[OUTCOME + 1 :]),
    }


def _year_ahead(fit: NetworkFit, split: Split, inputs: Inputs, rng: np.random.Generator) -> pd.DataFrame:
    """A fold's forecasts from its training years alone, beside the last known yield and a trend."""
    network, held_out, year = fit.network, inputs.panel.in_years(split.test), inputs.weather.year
    known = inputs.weather.take((year <= split.train.max()) & ~np.isin(year, split.test))
    blind = replace(NetworkForecaster.of(network, known, split.test), design=None)
    years = predict_held_out(replace(fit, forecaster=blind), held_out, network.model.response, rng)
    if not years:
        return pd.DataFrame()
    return Predictions.join(years).rows.assign(fold=split.fold).merge(_simple_rules(network, held_out), on=KEY)


def _simple_rules(network: FittedNetwork, held_out: Panel) -> pd.DataFrame:
    """The last known yield and a trend's forecast. A region that has no earlier yield takes its trend for both."""
    training, weather, outcome = network.panel, held_out.weather, network.outcome
    timeline = Timeline.of(training, "linear" if network.model.trend == "none" else network.model.trend)
    line = Normals.of(training, outcome.from_yield(training.response, training.weather)[:, None], timeline)
    trend = line.at(held_out.years)[weather.region, held_out.year_index, 0]
    series = network.series[weather.region, :, OUTCOME]
    is_known = np.isfinite(series) & (network.years < weather.year[:, None])
    latest = np.where(is_known, np.arange(len(network.years)), -1).max(axis=1)
    yields = {"last_year": np.where(latest >= 0, series[np.arange(len(series)), latest], trend), "trend": trend}
    horizon = np.maximum(weather.year - network.years[0] - latest, 1)
    return pd.DataFrame(
        {"region": np.array(held_out.places.ids)[weather.region], "year": weather.year, "horizon": horizon}
        | {name: as_yield(outcome.as_yield(it, weather), outcome.response) for name, it in yields.items()}
    )


def _comparisons(given_weather: pd.DataFrame, forecasts: pd.DataFrame) -> pd.DataFrame:
    """Pooled scores in yield units, all on the same rows, with skill against the trend."""
    trend = forecasts.assign(predicted=forecasts["trend"])
    intervals = {"given weather": given_weather, "year ahead": forecasts}
    methods = intervals | {"same as last year": forecasts.assign(predicted=forecasts["last_year"]), "trend": trend}
    scores = pd.DataFrame(
        {"method": method, "years": years} | score(kept, trend, "level", by_fold=False)
        for years, most in {"all": np.inf, "without mostly filled": MOSTLY_FILLED}.items()
        for method, rows in methods.items()
        if len(kept := rows[rows["filled_share"] <= most])
    )
    scores["coverage"] = scores["coverage"].where(scores["method"].isin(intervals))
    return scores[["method", "years", *COMPARED]]


def _on_errors(comparisons: pd.DataFrame, unit: str) -> str:
    rmse = comparisons[comparisons["years"] == "all"].set_index("method")["rmse"]
    return (
        f"On held-out years the network's RMSE is {rmse['given weather']:.3g} {unit} given the season's weather and "
        f"{rmse['year ahead']:.3g} from earlier years alone, against {rmse['same as last year']:.3g} for repeating "
        f"the last known yield and {rmse['trend']:.3g} for a trend."
    )


def _on_arcs(model: NetworkModel, support: Support, arcs: pd.DataFrame) -> str:
    """Whether the data support any arc into the outcome, from the table of strengths."""
    subject = f"arc {'' if model.covariates else 'from weather '}into {model.outcome}"
    if not support.tested.any():
        return f"No {subject} was tested: each is required, forbidden or left out."
    if len(support.null) < FEWEST_SHIFTS:
        return (
            f"No {subject} can be called supported: the years allow {len(support.null)} shifts of "
            f"{model.outcome} against weather, and telling an arc from chance takes {FEWEST_SHIFTS}."
        )
    chance = f"the {support.null_threshold:.0%} that chance reaches with {model.outcome} shifted in time"
    tested = arcs[(arcs["target"] == model.outcome) & (arcs["source"] != model.outcome) & ~arcs["required"]]
    ranked = tested.sort_values("strength", ascending=False, kind="stable")
    if ranked["supported"].any():
        named = ", ".join(
            f"{_source(it)} ({it['strength']:.0%} of resamples)" for _, it in ranked[ranked["supported"]].iterrows()
        )
        return f"The data support an arc into {model.outcome} from {named}, against {chance}."
    strongest = ranked.iloc[0]
    if support.beats_chance.any():
        chance += ", but it does not hold once slow swings in both series are allowed for"
    untested = "" if (ranked["lag"] == 0).any() else " Arcs from the same season's weather were not tested."
    return (
        f"No {subject} is supported. The strongest, from {_source(strongest)}, is in {strongest['strength']:.0%} of "
        f"resamples, against {chance}. A link from weather to {model.outcome} "
        f"does not appear in these data.{untested}"
    )


def _source(arc: pd.Series) -> str:
    return f"{arc['source']} at lag {arc['lag']}" if arc["lag"] else arc["source"]
