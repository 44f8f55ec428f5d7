"""Settings of the families that choose among terms."""

from typing import Annotated, Literal

from pydantic import Field

from cropyield_cli.study.families.common import PanelModel
from cropyield_cli.study.families.terms import TermNames


class SelectionModel(PanelModel):
    always: TermNames = ()


class LassoModel(SelectionModel):
    family: Literal["lasso"]
    penalty: Annotated[float, Field(gt=0)] | None = None


class SubsetModel(SelectionModel):
    max_steps: Annotated[int, Field(ge=10**5, le=10**10)] = 200_000_000


class BvsModel(SubsetModel):
    family: Literal["bvs"]


class BmaModel(SubsetModel):
    family: Literal["bma"]
    occam_window: Annotated[float, Field(ge=1)] | None = None
