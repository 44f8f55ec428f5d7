"""Settings of the dynamic Bayesian network."""

from typing import Literal

from cropyield_cli.study.base import Texts
from cropyield_cli.study.families.common import Model, Trend


class NetworkModel(Model):
    family: Literal["dbn"]
    trend: Trend = "linear"
    variables: Texts = ("precip", "temperature")
    order: int = 1
    search: Literal["dmmhc", "pso", "natural-pso", "exact"] = "dmmhc"
    resamples: int = 1000
