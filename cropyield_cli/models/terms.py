"""The weather terms of the papers' models: M1 to M4 of the monthly-heat paper."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cropyield_cli.errors import UserError, suggestion
from cropyield_cli.models.panel import Floats, Weather
from cropyield_cli.study.families.terms import Terms

UNITS = {"gdd": "°C day", "edd": "°C day", "precip": "mm"}


@dataclass(frozen=True)
class Products:
    """Each term is a product of variables, and is named for them: `edd_07:precip_07^2`."""

    terms: Sequence[str]
    covariates: Sequence[str] = ()

    @classmethod
    def of(cls, settings: Terms, weather: Weather) -> Self:
        suffixes = [f"_{month:02}" for month in weather.months] if settings.by == "month" else [""]
        patterns = ["gdd{0}", "edd{0}", "precip{0}", "precip{0}^2"]
        if settings.interactions:
            patterns += [f"{heat}:{rain}" for heat in patterns[:2] for rain in patterns[2:]]
        terms = [pattern.format(suffix) for pattern in patterns for suffix in suffixes]
        design = cls(terms, settings.covariates)
        for name in settings.only or ():
            if name not in design.names:
                raise UserError(f"`terms.only` names '{name}', which is not a term. {suggestion(name, design.names)}")
        return design if settings.only is None else design.only([*settings.only, *settings.covariates])

    @property
    def names(self) -> list[str]:
        return [*self.terms, *self.covariates]

    @property
    def units(self) -> list[str]:
        of_terms = [" ".join(UNITS[name.partition("_")[0]] for name in _factors(term)) for term in self.terms]
        return [unit.replace("mm mm", "mm²") for unit in of_terms] + ["unit"] * len(self.covariates)

    def only(self, names: Sequence[str]) -> Self:
        terms, covariates = ([name for name in kind if name in names] for kind in (self.terms, self.covariates))
        return replace(self, terms=terms, covariates=covariates)

    def matrix(self, weather: Weather) -> Floats:
        variables = {}
        for name, values in weather.heat_and_rain().items():
            variables[name] = values.sum(axis=1)
            variables |= {f"{name}_{month:02}": values[:, at] for at, month in enumerate(weather.months)}
        columns = [np.prod([variables[name] for name in _factors(term)], axis=0) for term in self.terms]
        columns += [weather.covariates[name] for name in self.covariates]
        return np.array(columns).reshape(len(columns), len(weather)).T


def _factors(term: str) -> list[str]:
    return [part.removesuffix("^2") for part in term.split(":") for _ in range(1 + part.endswith("^2"))]
