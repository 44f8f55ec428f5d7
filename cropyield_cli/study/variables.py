"""The variables that a weather source must hold."""

from cropyield_cli.study.study import Study


def variables_needed(study: Study, source: str) -> list[str]:
    """A source may borrow its rain, or do nothing but lend it."""
    if study.weather[source].precip_from:
        return ["tmin", "tmax"]
    is_used = source in study.observed_weather() or any(it.weather == source for it in study.scenarios.values())
    return ["tmin", "tmax", "precip"] if is_used else ["precip"]


def variables_required(study: Study, source: str) -> list[str]:
    """Those whose absence is refused. A study without models may want degree days alone."""
    needed = variables_needed(study, source)
    return needed if study.models else [it for it in needed if it != "precip"] or needed
