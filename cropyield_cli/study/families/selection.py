"""Settings of the families that choose among terms."""

from typing import Annotated, Literal

from pydantic import Field

from cropyield_cli.study.families.common import PanelModel


class LassoModel(PanelModel):
    family: Literal["lasso"]


class BvsModel(PanelModel):
    family: Literal["bvs"]


class BmaModel(PanelModel):
    family: Literal["bma"]
    occam_window: Annotated[float, Field(ge=1)] | None = None
