"""What names and attributes say of a NetCDF variable, and of the climate-model run that it comes from."""

import re
from collections.abc import Mapping

import netCDF4

from cropyield_cli.datasets.grids.axes import attribute
from cropyield_cli.datasets.grids.catalogue import Variable
from cropyield_cli.datasets.grids.layers import Run

USUAL_NAMES: dict[Variable, str] = {
    "tmin": "tmin|tasmin|tasminadjust|tmmn|tn|mn2t|t2m_?min|daily_minimum_temperature|temperature_air_2m_min_24h",
    "tmax": "tmax|tasmax|tasmaxadjust|tmmx|tx|mx2t|t2m_?max|daily_maximum_temperature|temperature_air_2m_max_24h",
    "precip": "precip|prec|pr|pradjust|prcp|ppt|rr|tp|rain|rainfall|(lwe_)?precipitation(_amount|_flux|_rate)?",
}
AIR_TEMPERATURE = "air_temperature|temperature|temp|tas|t2m|air"
EXTREMES: dict[Variable, str] = {"tmin": "min|minimum", "tmax": "max|maximum"}
EXPERIMENT, VARIANT = r"historical|rcp\d\d|ssp\d{3}", r"r\d+i\d+p\d+(f\d+)?"


def identify(variable: netCDF4.Variable, file_name: str, named: Mapping[str, str]) -> Variable | None:
    """Which of our variables this is, if any. `named` is the study's word on it."""
    chosen = [held for held in USUAL_NAMES if named.get(held) == variable.name]
    if chosen:
        return chosen[0] if len(chosen) == 1 else _extreme(variable, file_name)
    names = (variable.name.lower(), attribute(variable, "standard_name").lower())
    found = next((held for held, usual in USUAL_NAMES.items() if re.fullmatch(usual, names[0])), None)
    if not found and re.fullmatch(USUAL_NAMES["precip"], names[1]):
        found = "precip"
    if not found and any(re.fullmatch(AIR_TEMPERATURE, name) for name in names):
        found = _extreme(variable, file_name)
    return None if found in named else found


def _extreme(variable: netCDF4.Variable, file_name: str) -> Variable | None:
    """METDATA and MACA give minimum and maximum the same name; the attributes or the file's name tell them apart."""
    for text in (*(attribute(variable, it) for it in ("standard_name", "long_name", "cell_methods")), file_name):
        words = re.findall("(?<![a-z0-9])[a-z]+", text.lower())  # not the "min" of "30min"
        said = [
            held
            for held, extreme in EXTREMES.items()
            if any(re.fullmatch(f"{extreme}|{USUAL_NAMES[held]}", word) for word in words)
        ]
        if len(said) == 1:
            return said[0]
    return None


def run_in_name(file_name: str) -> Run | None:
    """In the names that CMIP, MACA and ISIMIP give, the model comes just before the experiment and the variant."""
    parts = re.split(r"[_.]", file_name)
    experiment, variant = (
        next((place for place, part in enumerate(parts) if re.fullmatch(pattern, part)), 0)
        for pattern in (EXPERIMENT, VARIANT)
    )
    if not (experiment and variant):
        return None
    return Run(parts[min(experiment, variant) - 1], parts[experiment], parts[variant])


def run_in_attributes(dataset: netCDF4.Dataset, model: str, experiment: str) -> Run | None:
    """From the global attributes with these names."""
    run = Run(attribute(dataset, model), attribute(dataset, experiment), attribute(dataset, "variant_label"))
    return run if run.model and run.experiment else None
