"""Settings of the families fitted by least squares."""

from typing import Literal

from cropyield_cli.study.families.common import PanelModel


class TrendModel(PanelModel):
    family: Literal["trend"]


class OlsModel(PanelModel):
    family: Literal["ols"]
