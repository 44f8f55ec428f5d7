"""Answers a `values` scenario: the yield of a season with stated weather, against that of a normal season."""

import numpy as np

from cropyield_cli.artifacts.exposure import OBSERVED
from cropyield_cli.artifacts.fits import SavedFit
from cropyield_cli.artifacts.network import FILE, SavedNetwork, read_network
from cropyield_cli.artifacts.projections import write_projection
from cropyield_cli.artifacts.records import Records
from cropyield_cli.artifacts.shares import area_share
from cropyield_cli.errors import UserError, suggestion
from cropyield_cli.models.network.model import slopes_of
from cropyield_cli.models.network.series import OUTCOME
from cropyield_cli.models.panel import Floats, Weather
from cropyield_cli.progress import log
from cropyield_cli.project.caveats import technology_year
from cropyield_cli.project.changes import Member, compare, pool
from cropyield_cli.project.yields import LinearPredictor, Seasons
from cropyield_cli.store.draft import Draft
from cropyield_cli.store.job import Job
from cropyield_cli.store.steps import Step
from cropyield_cli.study.families.network import NetworkModel


def project_network(job: Job, step: Step, records: Records, draft: Draft) -> None:
    model = job.study.models[step.model]
    assert isinstance(model, NetworkModel)
    fit = SavedFit(job.store, step.model)
    saved = read_network(fit.path(FILE))
    values = _stated_values(job, step, saved)
    stated = ~np.isnan(values)
    year = technology_year(job.study, step, fit.facts["years"])

    lags = np.arange(model.order + 1)
    normal = saved.normals.at(year - lags).reshape(len(records.places), -1)
    slopes = slopes_of(saved.covariance, saved.normals.scale, stated)[:, stated]
    predictor = LinearPredictor.of(slopes, np.tile(normal[:, OUTCOME], (len(slopes), 1)), model.response)
    regions, area = np.arange(len(normal)), records.latest_area() * predictor.known
    seasons = Seasons(Weather(regions, np.full_like(regions, year), (), {}, (0, 0)))
    anomalies = (values - normal)[:, stated]
    (before,) = predictor.expected(seasons, lambda rows: np.zeros((len(rows), stated.sum())), area)
    (after,) = predictor.expected(seasons, lambda rows: anomalies[rows.region], area)
    change = compare(predictor, before, after, records.places, area)
    lowest, highest = np.resize(saved.lowest, len(values)), np.resize(saved.highest, len(values))
    beyond = np.flatnonzero((values < lowest) | (values > highest))
    for node in beyond:
        where = f"scenarios.{step.scenario}.values.{saved.nodes[node]}"
        log.warning(
            "%s: %g lies outside the fitted range, %.4g to %.4g", where, values[node], lowest[node], highest[node]
        )
    extrapolated, no_shift = np.full(len(regions), float(len(beyond) > 0)), np.full(len(regions), np.nan)
    member = Member(OBSERVED, 1.0, change, extrapolated, no_shift, area_share(records, area > 0))
    held = f"technology of {year}, harvested areas, CO₂, varieties and practices"
    facts = {"technology_year": year, "baseline": "a normal season", "held_fixed": held}
    write_projection(draft, step, pool([member], records, facts), records)


def _stated_values(job: Job, step: Step, saved: SavedNetwork) -> Floats:
    """(node,) NaN where the scenario states nothing."""
    given = job.study.scenarios[step.scenario].values or {}
    weather = [node for place, node in enumerate(saved.nodes) if place % len(saved.lowest) != OUTCOME]
    for name in given:
        if name not in weather:
            raise UserError(
                f"{job.study_file}: scenarios.{step.scenario}.values: '{name}' is not a weather node of the model "
                f"'{step.model}'. {suggestion(name, weather)}"
            )
    return np.array([given.get(node, np.nan) for node in saved.nodes])
