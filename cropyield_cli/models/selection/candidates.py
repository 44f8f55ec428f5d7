"""The terms that are open to choice, apart from those that are always in."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cropyield_cli.models.panel import Floats, Mask
from cropyield_cli.models.posterior import Request
from cropyield_cli.models.regression import Regression
from cropyield_cli.models.terms import check_names
from cropyield_cli.study.families.selection import SelectionModel


@dataclass(frozen=True)
class Candidates:
    regression: Regression
    optional: Mask
    """(term,)"""

    @classmethod
    def of(cls, regression: Regression, settings: SelectionModel, request: Request) -> Self:
        """Covariates are controls, and so always in."""
        names = regression.design.names
        if request.final:
            check_names("always", settings.always, [*names, *regression.left_out_terms])
        forced = {*settings.always, *settings.terms.covariates}
        return cls(regression, np.array([name not in forced for name in names], bool))

    @property
    def products(self) -> Floats:
        """The mean cross-products of all the terms and the response."""
        return self.regression.moments.whole.products[0] / len(self.regression.panel)

    def reduced(self, products: Floats) -> Floats:
        """The optional terms and the response with the other terms partialled out, as shares of the total variance."""
        kept = np.append(self.optional, True)
        cross = products[~kept][:, kept]
        rest = products[kept][:, kept] - cross.T @ np.linalg.solve(products[~kept][:, ~kept], cross)
        scale = np.sqrt(np.append(np.diagonal(rest)[:-1], max(products[-1, -1], 1e-30)))
        return rest / scale / scale[:, None]

    def completed(self, chosen: Mask) -> Mask:
        """(model, term) from (model, optional term)."""
        models = np.ones((len(chosen), len(self.optional)), bool)
        models[:, self.optional] = chosen
        return models
