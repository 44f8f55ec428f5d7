"""The steps of a study, and exactly what each depends on."""

from pathlib import Path
from typing import Any

from cropyield_cli.store.steps import Step
from cropyield_cli.study.files import fingerprints
from cropyield_cli.study.study import Study, required

STAGES = ("ingest", "exposure", "fit", "project", "report")
Plan = dict[str, Step]


def plan(study: Study, folder: Path, until: str) -> Plan:
    """The steps of every stage up to `until`, by name and in order."""
    steps: Plan = {}
    for add_steps in (_ingest, _exposure, _fit, _project, _report)[: STAGES.index(until) + 1]:
        add_steps(steps, study, folder)
    return steps


def last_stage(study: Study) -> str:
    """As far as the study's sections go."""
    if not (study.weather and study.exposure):
        return "ingest"
    return "report" if study.yields else "exposure"


def _add(steps: Plan, step: Step) -> Step:
    steps[step.name] = step
    return step


def _ingest(steps: Plan, study: Study, folder: Path) -> None:
    settings = required(study.regions, "regions")
    regions = _add(
        steps,
        Step(
            "ingest/regions",
            "regions",
            {"regions": settings.settings("weights")},
            {},
            fingerprints(folder, [settings.path]),
        ),
    )
    years = {"years": list(study.years)}
    if study.yields:
        covariates = {"covariates": list(study.needs().covariates)}
        inputs = fingerprints(folder, study.yields.path)
        _add(
            steps,
            Step(
                "ingest/yields", "yields", years | {"yields": study.yields.settings()}, covariates, inputs, (regions,)
            ),
        )
    for name, source in study.weather.items():
        own = years | {f"weather.{name}": source.settings("fill")}
        inputs = fingerprints(folder, source.patterns())
        _add(steps, Step(f"ingest/weather/{name}", "weather", own, {}, inputs, (regions,), weather=name))
    for name, scenario in study.scenarios.items():
        if scenario.changes:
            own = {
                f"scenarios.{name}.changes": scenario.changes.settings(),
                f"scenarios.{name}.years": list(scenario.years or ()),
            }
            inputs = fingerprints(folder, scenario.changes.path)
            _add(steps, Step(f"ingest/changes/{name}", "changes", own, {}, inputs, (regions,), scenario=name))
    _add(steps, Step("ingest/excluded", "excluded", gathers=tuple(steps.values())))


def _exposure(steps: Plan, study: Study, folder: Path) -> None:
    required(study.weather, "weather")
    exposure, needs = required(study.exposure, "exposure"), study.needs()
    crop = required(study.regions, "regions").weights
    inputs = fingerprints(folder, [crop.path]) if crop else {}
    shared: dict[str, Any] = {
        "exposure": exposure.settings("bins", "water_balance"),
        "regions.weights": crop and crop.settings(),
    }
    extras = {
        "thresholds": list(needs.thresholds),
        "bins": list(exposure.bins) if exposure.bins else needs.bins,
        "water_balance": needs.water_balance,
    }

    def sources(name: str) -> tuple[Step, ...]:
        return tuple(steps[f"ingest/weather/{it}"] for it in (name, study.weather[name].precip_from) if it)

    for name in study.observed_weather():
        own = shared | {f"weather.{name}.fill": study.weather[name].fill}
        _add(steps, Step(f"exposure/{name}", "observed", own, extras, inputs, sources(name), weather=name))
    for label, scenario in study.scenarios.items():
        own = shared | {f"scenarios.{label}": scenario.settings("member_weights", "technology_year")}
        changes = (steps[f"ingest/changes/{label}"],) if scenario.changes else ()
        for name in study.scenario_weather(label):
            # A climate model's run takes its historical season from the first observed source.
            observed = study.observed_weather()[:1] if scenario.weather else [name]
            earlier = (*sources(name), *changes, *(steps[f"exposure/{it}"] for it in observed))
            _add(
                steps,
                Step(
                    f"exposure/scenarios/{label}/{name}",
                    "scenario",
                    own,
                    extras,
                    inputs,
                    earlier,
                    weather=name,
                    scenario=label,
                ),
            )


def _fit(steps: Plan, study: Study, folder: Path) -> None:
    required(study.yields, "yields")
    exposure = required(study.exposure, "exposure")
    fits = []
    for name, model in study.models.items():
        own = {
            f"models.{name}": model.settings(),
            "validation": study.validation.settings("benchmark"),
            "seed": study.seed,
        }
        if study.needs_of(name).bins:
            own["exposure.bins"] = list(exposure.bins or ())
        # The hottest years are those of the first source, so that every model is tested on the same ones.
        weather = dict.fromkeys([study.weather_of(name), *study.observed_weather()[: bool(study.validation.hottest)]])
        earlier = (steps["ingest/yields"], *(steps[f"exposure/{it}"] for it in weather))
        fits.append(_add(steps, Step(f"fit/{name}", "model", own, needs=earlier, model=name)))
    _add(steps, Step("fit/scores.parquet", "scores", {"benchmark": study.benchmark()}, gathers=tuple(fits)))


def _project(steps: Plan, study: Study, folder: Path) -> None:
    projections = []
    for label, scenario in study.scenarios.items():
        for name in study.models_in(label):
            weather = "" if scenario.values is not None else scenario.weather or study.weather_of(name)
            future = (steps[f"exposure/scenarios/{label}/{weather}"],) if weather else ()
            own = {f"scenarios.{label}": scenario.settings()}
            step = Step(
                f"project/{label}/{name}",
                "projection",
                own,
                needs=(steps[f"fit/{name}"], *future),
                weather=weather,
                model=name,
                scenario=label,
            )
            projections.append(_add(steps, step))
    _add(steps, Step("project/summary.parquet", "summary", gathers=tuple(projections)))


def _report(steps: Plan, study: Study, folder: Path) -> None:
    _add(steps, Step("report", "report", study.settings("output", "fetch"), gathers=tuple(steps.values())))
