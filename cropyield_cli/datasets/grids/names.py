"""What names and attributes say of an array, and of the climate-model run that it comes from."""

import re

from cropyield_cli.datasets.grids.containers import Array, Container
from cropyield_cli.datasets.grids.layers import Candidate, ModelRun
from cropyield_cli.variables import CORE, TEMPERATURES, TMAX, TMIN, VARIABLES

AIR = "air temperature"
"""Stands for a temperature that is not said to be an extreme. Its hours give both."""
AIR_NAMES = "air_temperature|temperature|temp|tas|t2m|air|2t|2m_temperature"
EXTREMES = {TMIN: "min", TMAX: "max"}
EXPERIMENT, VARIANT = r"historical|rcp\d\d|ssp\d{3}", r"r\d+i\d+p\d+(f\d+)?"
RUN_ATTRIBUTES = (("cmip6_source_id", "scenario"), ("source_id", "experiment_id"), ("model_id", "experiment_id"))
"""Those that hold the model and the experiment in NEX-GDDP, CMIP6 and CMIP5."""


def identify(container: Container, array: Array, candidate: Candidate) -> str | None:
    """Which of our variables this is, or AIR, or None. The study's `variables` comes first."""
    named = candidate.settings.variables
    chosen = [held for held, name in named.items() if name == array.name]
    if chosen and chosen[0] not in TEMPERATURES:
        return chosen[0]
    if chosen:  # ERA5's minima and maxima share one name, so a file's own word is heard too
        stated = _extreme(container, array, candidate.name) if _is_air(array) or len(chosen) > 1 else None
        return stated or (chosen[0] if len(chosen) == 1 and statistic(container, array, "") != "mean" else AIR)
    found = _by_name(array) or (_extreme(container, array, candidate.name) or AIR if _is_air(array) else None)
    if found and found not in (*CORE, AIR) and _extreme(container, array, statistic(container, array, candidate.name)):
        return None  # such as the day's highest humidity
    return None if found in named else found


def _by_name(array: Array) -> str | None:
    names = (array.name.lower(), array.text("standard_name").lower())
    return next(
        (held for name in names for held, it in VARIABLES.items() if re.fullmatch(it.netcdf_names or held, name)), None
    )


def _is_air(array: Array) -> bool:
    return any(re.fullmatch(AIR_NAMES, name.lower()) for name in (array.name, array.text("standard_name")))


def is_instantaneous(array: Array) -> bool:
    """Whether a temperature's own name and attributes say nothing of an extreme."""
    return not (
        _by_name(array)
        or re.search("min|max", (array.text("long_name") + array.text("cell_methods")).lower().replace("minute", ""))
    )


def _extreme(container: Container, array: Array, file_name: str) -> str | None:
    """Many producers give minimum and maximum one name; attributes, history or the file's name tell them apart."""
    attributes = [array.text(it) for it in ("standard_name", "long_name", "cell_methods")]
    for text in (*attributes, statistic(container, array, "") or file_name):
        words = re.findall("(?<![a-z0-9])[a-z]+", text.lower())  # not the "min" of "30min"
        said = [
            held
            for held, extreme in EXTREMES.items()
            if any(re.fullmatch(f"{extreme}(imum)?|{VARIABLES[held].netcdf_names}", word) for word in words)
        ]
        if len(said) == 1:
            return said[0]
    return None


def statistic(container: Container, array: Array, file_name: str) -> str:
    """`min`, `max`, `mean` or `sum`, where the history or the file's name says how hours were reduced to days."""
    history = container.text("history")
    is_temperature = _is_air(array) or "temperature" in array.text("long_name").lower()
    # A file that was merged from several keeps the history of one.
    reductions = re.findall(r"(?:daily_reduce\((\w*)[^)]*?)?\bhow=['\"]?(min|max|mean|sum)", history)
    other = "precipitation|radiation" if is_temperature else "temperature"
    said = {how for subject, how in reductions if not re.search(other, subject)}
    if sum("units" in it.attributes and len(it.shape) > 2 for it in container.arrays.values()) == 1:
        said |= set(re.findall(r"[ -]day(min|max|mean|sum)\b", history))  # CDO's operators
    said = said or set(re.findall(r"daily[-_ ]?(min|max|mean|sum)", file_name.lower()))
    return said.pop() if len(said) == 1 else ""


def model_run(container: Container, file_name: str) -> ModelRun:
    """From the file's name, or else from its global attributes."""
    if run := _run_in_name(file_name):
        return run
    for model, experiment in RUN_ATTRIBUTES:
        if container.text(model) and container.text(experiment):
            further = (("variant_label", "driving_model_ensemble_member"), ("driving_model_id", "driving_source_id"))
            variant, partner = (container.text(one) or container.text(other) for one, other in further)
            return ModelRun(
                container.text(model), container.text(experiment), variant, partner, container.text("grid_label")
            )
    return ModelRun()


def _run_in_name(file_name: str) -> ModelRun | None:
    """In the names that CMIP, CORDEX, MACA and ISIMIP give, the model comes just before the experiment and variant."""
    parts = re.split(r"[_.]", file_name)
    experiment, variant = (
        next((place for place, part in enumerate(parts) if re.fullmatch(pattern, part)), 0)
        for pattern in (EXPERIMENT, VARIANT)
    )
    if not (experiment and variant):
        return None
    model, rest = min(experiment, variant) - 1, parts[max(experiment, variant) + 1 :]
    run = parts[model], parts[experiment], parts[variant]
    if re.fullmatch(r"[A-Z]{3,}-\d+i?", parts[model - 1]):  # CORDEX: the domain, and then the regional model
        regional = re.split(r"_(?:v\d[^_]*|day|\d+hr)(?:_|$)", "_".join(rest))[0]
        return ModelRun(*run, regional, parts[model - 1])
    return ModelRun(*run, grid_label=rest[0] if rest and re.fullmatch(r"g[nrm]\d*[az]?", rest[0]) else "")
