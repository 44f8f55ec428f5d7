"""A panel and its terms made ready for the linear core."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cropyield_cli.errors import UserError
from cropyield_cli.models.linear import Moments, independent_columns
from cropyield_cli.models.panel import Floats, Panel
from cropyield_cli.models.posterior import Parameters, Posterior, Timeline
from cropyield_cli.models.terms import Products
from cropyield_cli.study.families.common import PanelModel


@dataclass(frozen=True)
class Regression:
    panel: Panel
    design: Products
    terms: Floats
    """(row, term)"""
    moments: Moments
    left_out_terms: dict[str, str]

    @classmethod
    def of(cls, panel: Panel, settings: PanelModel, design: Products) -> Self:
        """Leaves out, and names, the terms that are constant or collinear."""
        timeline = Timeline.of(panel, settings.trend, settings.year_effects)
        terms = design.matrix(panel.weather)
        moments = Moments.of(panel, terms, timeline)
        varies = np.isfinite(moments.scale)
        if moments.degrees_of_freedom < varies.sum() + 2:
            raise UserError(
                f"{len(panel):,} yields in {len(panel.years)} years are too few years for {varies.sum()} terms beside "
                "the region effects and trends. Widen `years`, or use fewer `terms` or a simpler `trend`."
            )
        kept = independent_columns(moments.whole.products[0, :-1, :-1], np.full(len(varies), float(len(panel))))
        left_out = {
            name: "collinear with earlier terms, region effects or trends" if varies[at] else "constant"
            for at, name in enumerate(design.names)
            if not kept[at]
        }
        if left_out:
            design, terms = design.only([name for name in design.names if name not in left_out]), terms[:, kept]
            moments = Moments.of(panel, terms, timeline)
        return cls(panel, design, terms, moments, left_out)

    def posterior(self, estimate: Parameters, draws: Parameters) -> Posterior:
        return Posterior(self.design, self.moments.timeline, estimate, draws)

    def residuals(self, estimate: Parameters) -> Floats:
        return self.panel.response - estimate.predict(self.moments.timeline, self.terms, self.panel.weather)[0]
