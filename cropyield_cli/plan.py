"""The steps of a study, and exactly what each depends on."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from cropyield_cli.store.steps import Step
from cropyield_cli.study.exposure import RegionalSeason
from cropyield_cli.study.files import fingerprints
from cropyield_cli.study.study import Study, required

STAGES = ("ingest", "exposure", "fit", "project", "report")
Plan = dict[str, Step]
Settings = dict[str, Any]


def plan(study: Study, folder: Path, until: str) -> Plan:
    """The steps of every stage up to `until`, by name and in order."""
    steps: Plan = {}
    stages = (partial(_ingest, folder=folder), partial(_exposure, folder=folder), _fit, _project, _report)
    for steps_of in stages[: STAGES.index(until) + 1]:
        for step in steps_of(study, steps):
            steps[step.name] = step
    return steps


def last_stage(study: Study) -> str:
    """As far as the study's sections go."""
    if not (study.weather and study.exposure):
        return "ingest"
    return "report" if study.yields else "exposure"


def _ingest(study: Study, earlier: Plan, folder: Path) -> Iterator[Step]:
    regions = required(study.regions, "regions")
    own: Settings = {"regions": regions.settings("weights")}
    yield Step("ingest/regions", "regions", own, inputs=fingerprints(folder, [regions.path]))
    step = partial(Step, needs=(earlier["ingest/regions"],))
    years = {"years": list(study.years)}
    season = study.exposure and study.exposure.season
    if study.yields:
        own = years | {"yields": study.yields.settings()}
        own |= {"crop years": "end"} if season and season.start and season.widest(2001)[0].year < 2001 else {}
        own |= {"last harvest": study.last_known_harvest()} if study.as_of else {}
        covariates = {"covariates": list(study.needs().covariates)}
        yield step("ingest/yields", "yields", own, covariates, fingerprints(folder, study.yields.path))
        if area := study.outlook.area:
            own, inputs = years | {"outlook.area": area.settings()}, fingerprints(folder, area.path)
            yield Step("ingest/area", "area", own, inputs=inputs, needs=(earlier["ingest/yields"],))
    if isinstance(season, RegionalSeason):
        own = {"exposure.season": season.settings()}
        yield step("ingest/calendar", "calendar", own, inputs=fingerprints(folder, season.path))
    for name, table in study.predictors.items():
        own = years | {f"predictors.{name}": table.settings()}
        yield step(f"ingest/predictors/{name}", "predictor", own, inputs=fingerprints(folder, table.path))
    for name, source in study.weather.items():
        own = years | {f"weather.{name}": source.settings("fill")}
        if (span := study.years_of(name)) != study.years:
            own[f"weather.{name}.years"] = list(span)
        if (until := study.last_day_of(name)).year > span[1]:
            own[f"weather.{name}.until"] = until.isoformat()
        variables = {
            "variables": [study.variables_of(name), study.variables_wanted(name)],
            "regions.weights": bool(regions.weights),
        }
        inputs = fingerprints(folder, source.patterns())
        yield step(f"ingest/weather/{name}", "weather", own, variables, inputs, weather=name)
    for name, scenario in study.scenarios.items():
        if scenario.changes:
            level = scenario.warming_level
            own = years | {
                f"scenarios.{name}.changes": scenario.changes.settings(),
                f"scenarios.{name}.years": scenario.years and list(scenario.years),
                f"scenarios.{name}.warming_level": level and level.settings(),
            }
            inputs = fingerprints(folder, [*scenario.changes.path, *([level.path] if level else [])])
            yield step(f"ingest/changes/{name}", "changes", own, inputs=inputs, scenario=name)
    yield Step("ingest/excluded", "excluded", gathers=tuple(earlier.values()))


def _exposure(study: Study, earlier: Plan, folder: Path) -> Iterator[Step]:
    required(study.weather, "weather")
    exposure, needs = required(study.exposure, "exposure"), study.needs()
    crop = required(study.regions, "regions").weights
    shared: Settings = {
        "exposure": exposure.settings("below", "bins", "water_balance"),
        "regions.weights": crop and crop.settings(),
    } | ({"as_of": study.as_of.isoformat()} if study.as_of else {})
    extras = {"columns": list(needs.features), "bins": list(exposure.bins) if exposure.bins else needs.bins}

    def step(
        name: str, kind: str, source: str, own: Settings, *used: Step, files: Iterable[str] = (), scenario: str = ""
    ) -> Step:
        settings = shared | own | {f"weather.{source}.fill": study.weather[source].fill}
        if study.weather[source].fill and (first := study.validation.first_forecast(study.years)):
            settings["first year forecast"] = first
        inputs = fingerprints(folder, [*files, *([crop.path] if crop else [])])
        used = (*sources(source), *used, *_of_kind(earlier, "calendar"))
        return Step(f"exposure/{name}", kind, settings, extras, inputs, used, weather=source, scenario=scenario)

    def sources(name: str | None) -> tuple[Step, ...]:
        return tuple(earlier[f"ingest/weather/{it}"] for it in (name, name and study.weather[name].precip_from) if it)

    for name in study.observed_weather():
        dates = {"validation.as_of": list(study.validation.as_of)} if study.validation.as_of else {}
        forecast = {"outlook.weather": study.outlook.weather} if study.outlook.weather else {}
        yield step(name, "observed", name, dates | forecast, *sources(study.outlook.weather))
        if dates:
            tested: Settings = {"validation": study.validation.settings("benchmark")}
            yield step(f"{name}.backtest", "backtest", name, tested, earlier[f"exposure/{name}"])
    for label, scenario in study.scenarios.items():
        own = {f"scenarios.{label}": scenario.settings("member_weights", "technology_year", "adapt")}
        changes = [earlier[f"ingest/changes/{label}"]] if scenario.changes else []
        level = [scenario.warming_level.path] if scenario.warming_level else []
        for name in study.scenario_weather(label):
            # A climate model's run is adjusted to the first observed source, and takes its historical season from it.
            observed = (
                earlier[f"exposure/{it}"] for it in (study.observed_weather()[:1] if scenario.weather else [name])
            )
            yield step(
                f"scenarios/{label}/{name}", "scenario", name, own, *changes, *observed, files=level, scenario=label
            )


def _fit(study: Study, earlier: Plan) -> Iterator[Step]:
    required(study.yields, "yields")
    shared: Settings = {"validation": study.validation.settings("benchmark"), "seed": study.seed}
    # The hottest years are those of the first source, so that every model is tested on the same ones.
    ranking = study.observed_weather()[:1] if study.validation.hottest else []
    for name, model in study.models.items():
        own = {f"models.{name}": model.settings(), "features": list(study.needs_of(name).features)} | shared
        if study.needs_of(name).bins:
            own["exposure.bins"] = list(required(study.exposure, "exposure").bins or ())
        weather = (earlier[f"exposure/{it}"] for it in dict.fromkeys([study.weather_of(name), *ranking]))
        used = [f"ingest/predictors/{it}" for it in study.needs_of(name).predictors]
        used += [f"exposure/{study.weather_of(name)}.backtest"] if study.validation.as_of else []
        needs = (earlier["ingest/yields"], *weather, *(earlier[it] for it in used))
        yield Step(f"fit/{name}", "model", own, needs=needs, model=name)
    yield Step("fit/scores.parquet", "scores", {"benchmark": study.benchmark()}, gathers=_of_kind(earlier, "model"))
    for name in study.models:
        area = [earlier[it] for it in ["ingest/area"] if it in earlier]
        yield Step(f"fit/{name}/outlook", "outlook", needs=(earlier[f"fit/{name}"], *area), model=name)


def _project(study: Study, earlier: Plan) -> Iterator[Step]:
    for label, scenario in study.scenarios.items():
        step = partial(Step, kind="projection", settings={f"scenarios.{label}": scenario.settings()}, scenario=label)
        for name in study.models_in(label):
            weather = "" if scenario.values is not None else scenario.weather or study.weather_of(name)
            future = [earlier[f"exposure/scenarios/{label}/{weather}"]] if weather else []
            yield step(f"project/{label}/{name}", needs=(earlier[f"fit/{name}"], *future), weather=weather, model=name)
    yield Step("project/summary.parquet", "summary", gathers=_of_kind(earlier, "projection"))


def _report(study: Study, earlier: Plan) -> Iterator[Step]:
    yield Step("report", "report", study.settings("output", "fetch"), gathers=tuple(earlier.values()))


def _of_kind(steps: Plan, kind: str) -> tuple[Step, ...]:
    return tuple(step for step in steps.values() if step.kind == kind)
