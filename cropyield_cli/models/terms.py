"""The weather terms of the papers' models, M1 to M4 of the monthly-heat paper, with a choice of heat variables."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Self, cast

import numpy as np

from cropyield_cli.errors import UserError, suggestion
from cropyield_cli.models.heat_bases import heat_basis
from cropyield_cli.models.panel import Floats, Weather
from cropyield_cli.study.families.terms import MAX_TERMS, Terms

UNITS = {"gdd": "°C day", "edd": "°C day", "precip": "mm"}


@dataclass(frozen=True)
class Products:
    """Each term is a product of variables, and is named for them: `edd_07:precip_07^2`."""

    terms: Sequence[str]
    covariates: Sequence[str] = ()
    threshold: float | None = None
    """Between `gdd` and `edd`, where it is not the study's top one."""
    basis: Mapping[str, Mapping[str, Sequence[float]]] = field(default_factory=dict)
    """By period ("" for the season, "_07" for July) and heat variable, the weight of a day in each bin."""

    @classmethod
    def offered(cls, settings: Terms, weather: Weather) -> Self:
        """The terms that the settings ask for; with `only`, all that it can choose from."""
        months = [f"_{month:02}" for month in weather.months]
        periods = ["", *months] if settings.only else months if settings.by == "month" else [""]
        basis = {} if settings.heat == "degree-days" else _bases(settings.heat, periods, weather)
        heat = {period: list(basis.get(period, ("gdd", "edd"))) for period in periods}
        return cls(_names(heat, settings.interactions or bool(settings.only)), settings.covariates, basis=basis)

    @classmethod
    def of(cls, settings: Terms, weather: Weather) -> Self:
        design = cls.offered(settings, weather)
        if settings.only:
            design = design.only([*settings.only, *settings.covariates])
        if taken := set(design.terms) & set(design.covariates):
            raise UserError(f"the covariate '{taken.pop()}' has the name of a weather term. Rename its column.")
        if len(design.terms) > MAX_TERMS:
            raise UserError(
                f"`terms` makes {len(design.terms)} terms, and the limit is {MAX_TERMS}. "
                "Do without `interactions` or `by: month`, or list the terms in `only`."
            )
        return design

    @property
    def names(self) -> list[str]:
        return [*self.terms, *self.covariates]

    @property
    def units(self) -> list[str]:
        of_terms = [" ".join(UNITS.get(it.partition("_")[0], "day") for it in _factors(term)) for term in self.terms]
        return [unit.replace("mm mm", "mm²") for unit in of_terms] + ["unit"] * len(self.covariates)

    def only(self, names: Sequence[str]) -> Self:
        terms, covariates = ([name for name in kind if name in names] for kind in (self.terms, self.covariates))
        return replace(self, terms=terms, covariates=covariates)

    def matrix(self, weather: Weather) -> Floats:
        variables = self._variables(weather)
        columns = [prod(variables[name] for name in _factors(term)) for term in self.terms]
        columns += [weather.covariates[name] for name in self.covariates]
        return np.array(columns, float).reshape(len(columns), len(weather)).T

    def _variables(self, weather: Weather) -> dict[str, Floats]:
        variables = weather.by_name(self.threshold)
        for period, columns in self.basis.items():
            days = _hours_in(period, weather) / 24
            variables |= {name + period: days @ weights for name, weights in columns.items()}
        return variables


def check_names(key: str, names: Iterable[str], valid: Sequence[str]) -> None:
    for name in names:
        if name not in valid:
            raise UserError(f"`{key}` names '{name}', which is not a term. {suggestion(name, valid)}")


def _names(heat: Mapping[str, Sequence[str]], interactions: bool) -> list[str]:
    """From each period's heat variables; in the paper's order, by kind of term and then by period."""
    kinds = dict.fromkeys(name for names in heat.values() for name in names)
    rains = ("precip{0}", "precip{0}^2")

    def of_heat(kind: str, ending: str) -> list[str]:
        return [kind + period + ending.format(period) for period, names in heat.items() if kind in names]

    names = [name for kind in kinds for name in of_heat(kind, "")]
    names += [rain.format(period) for rain in rains for period in heat]
    if interactions:
        names += [name for kind in kinds for rain in rains for name in of_heat(kind, f":{rain}")]
    return names


def _bases(kind: str, periods: Sequence[str], weather: Weather) -> dict[str, dict[str, list[float]]]:
    edges = cast(Floats, weather.bins)
    bases = {period: heat_basis(kind, edges, _hours_in(period, weather).sum(axis=0, dtype=float)) for period in periods}
    return {period: {name: it.tolist() for name, it in columns.items()} for period, columns in bases.items()}


def _hours_in(period: str, weather: Weather) -> Floats:
    """(row, bin)"""
    hours = cast(Floats, weather.hours)
    return hours[:, weather.months.index(int(period[1:]))].astype(float) if period else hours.sum(axis=1, dtype=float)


def _factors(term: str) -> list[str]:
    return [part.removesuffix("^2") for part in term.split(":") for _ in range(1 + part.endswith("^2"))]
