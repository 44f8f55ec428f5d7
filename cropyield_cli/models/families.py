"""Fits a model, and restores a saved design, through the family's record."""

from typing import Any

from cropyield_cli.models.panel import Panel
from cropyield_cli.models.posterior import Design, Fit, FitOptions
from cropyield_cli.study.families import FAMILIES, AnyModel, family_of, knows_weather


def fit_family(panel: Panel, settings: AnyModel, options: FitOptions) -> Fit:
    fit = family_of(settings).load("fit" if knows_weather(settings) else "fit_without_weather")
    return fit(panel, settings, options)


def restore_design(kind: str, fields: dict[str, Any]) -> Design:
    """`kind` is the name of the design's class."""
    return next(it for it in FAMILIES.values() if it.design.endswith(f":{kind}")).load("design")(**fields)
