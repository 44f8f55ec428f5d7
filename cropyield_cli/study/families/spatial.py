"""Settings of the hierarchical spatial families."""

from typing import Literal

from cropyield_cli.study.families.common import PanelModel


class CountyInterceptsModel(PanelModel):
    family: Literal["county-intercepts"]


class PicarModel(PanelModel):
    family: Literal["picar"]
    select: Literal["aic", "bic"] = "bic"
