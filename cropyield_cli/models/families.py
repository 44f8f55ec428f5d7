"""The panel families and their designs, by name. Each is imported only when it is used."""

from pkgutil import resolve_name
from typing import Any

from cropyield_cli.models.panel import Panel
from cropyield_cli.models.posterior import Design, Fit, Request
from cropyield_cli.study.study import AnyPanelModel

FAMILIES = {
    "trend": "least_squares:fit_trend",
    "ols": "least_squares:fit_ols",
    "lasso": "selection.family:fit_lasso",
    "bvs": "selection.family:fit_bvs",
    "bma": "selection.family:fit_bma",
    "county-intercepts": "spatial.family:fit_county_intercepts",
    "picar": "spatial.family:fit_picar",
    "default": "default.family:fit_default",
}
DESIGNS = {
    "Products": "terms:Products",
    "Responses": "default.design:Responses",
    "Nodes": "network.design:Nodes",
}


def fit_family(panel: Panel, settings: AnyPanelModel, request: Request) -> Fit:
    return resolve_name(f"{__package__}.{FAMILIES[settings.family]}")(panel, settings, request)


def restore_design(kind: str, fields: dict[str, Any]) -> Design:
    return resolve_name(f"{__package__}.{DESIGNS[kind]}")(**fields)
