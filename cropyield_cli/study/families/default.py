"""Settings of the default family."""

from dataclasses import replace
from typing import Literal

from cropyield_cli.study.families.common import Needs, PanelModel, Trend


class DefaultModel(PanelModel):
    family: Literal["default"]
    trend: Trend = "linear"

    def needs(self, thresholds: tuple[float, ...]) -> Needs:
        return replace(super().needs(thresholds), water_balance=True)
