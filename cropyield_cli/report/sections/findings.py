"""The answers, and then what they rest on, in plain sentences made from the numbers."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from cropyield_cli.artifacts.records import KEY
from cropyield_cli.artifacts.scores import NOT_VALIDATED
from cropyield_cli.errors import listing
from cropyield_cli.report import subject, wording
from cropyield_cli.report.blocks import Answer, Block, Heading, Note
from cropyield_cli.report.results import Results
from cropyield_cli.report.sections import outlook, projections
from cropyield_cli.report.wording import capitalised, counted
from cropyield_cli.study.study import required

LOW_COVERAGE = 0.85
LITTLE_SKILL = 0.1


class Contest(NamedTuple):
    """A model's held-out error, and that of the baseline without weather, on the rows that the two share."""

    baseline: str
    error: float
    baseline_error: float

    @property
    def gain(self) -> float:
        return 1 - self.error / self.baseline_error


def title(results: Results) -> str:
    if results.study.title:
        return results.study.title
    if results.place:
        return f"{capitalised(results.crop_yield)}s in {results.place}"
    name = results.study_file.stem.replace("-", " ").replace("_", " ")
    if results.crop and results.crop.split()[-1].lower() not in name.lower():
        return f"{capitalised(results.crop_yield)}s: {name}"
    return capitalised(name)


def subtitle(results: Results) -> str:
    years, regions = results.yields["year"], results.regions_with_yields
    place = f"in {results.place}" if results.place else f"around {subject.position(regions)}"
    where = "" if results.study.simulated or (results.place and results.place in title(results)) else f" {place}"
    return (
        f"What weather does to {results.crop_yield}s, from the harvests of {years.min()} to {years.max()} in "
        f"{counted(len(regions), 'region')}{where}."
    )


def blocks(results: Results) -> Iterator[Block]:
    contest = _contest(results, results.best)
    answers = [*outlook.findings(results), *projections.findings(results)]
    for model in results.weather_models:
        if finding := results.facts(model).get("finding"):
            answers.append(Answer("", f"What the model `{model}` finds", finding))
    yield from answers
    if contest and contest.gain > 0:
        if not _other_advantages(results, results.best, contest.baseline):
            yield _role_of_weather(results, contest)
        elif not answers:
            text = f"On held-out years `{results.best}` beats `{contest.baseline}`, perhaps not by weather alone."
            yield Answer(f"{contest.gain:.0%}", "How much smaller the model's errors are than the baseline's", text)
    yield Heading("What these numbers rest on")
    for model in dict.fromkeys([results.best, *results.headlines.values()]):
        yield from _basis(results, model)
    yield from projections.assumptions(results)
    yield from (Note("Caution", it) for it in _warming_cautions(results))
    if results.left_out:
        yield Note("Missing", f"Not in this report, being out of date or not made yet: {listing(results.left_out)}.")


def _contest(results: Results, model: str) -> Contest | None:
    """Against the baseline that is hardest to beat."""
    if model not in results.weather_models or not results.family(model).validated:
        return None
    rows, contests = results.of_model(model, "predictions"), []
    for name, rival in results.by_model("predictions", results.baselines).items():
        shared = rows.merge(rival[[*KEY, "predicted"]], on=KEY, suffixes=("", "_rival"))
        contests.append(Contest(name, *_errors(shared, "predicted_rival", results.in_logs)))
    return min((it for it in contests if it.baseline_error > 0), key=lambda it: it.gain, default=None)


def failure(results: Results) -> Iterator[Answer]:
    """Said before any number, if the weather does not help to predict."""
    if (contest := _contest(results, best := results.best)) and contest.gain <= 0:
        verdict = "No weather model predicts" if best == results.ranked[0] else f"The model `{best}` does not predict"
        text = "The baseline knows only the trend, so these data give no ground to trust what follows on weather."
        yield Answer("Caution", f"{verdict} better than the baseline", text)


def _role_of_weather(results: Results, contest: Contest) -> Answer:
    """The share of squared error removed, from the baseline's or from the regions' plain means, whichever is less."""
    error, plain = _errors(results.of_model(results.best, "predictions"), "region_mean", results.in_logs)
    left = {"trend": 1 - contest.gain, "mean": error / plain if error < plain else 1}
    about = max(left, key=left.__getitem__)
    share = 1 - left[about] ** 2
    text = (
        f"In years that the model `{results.best}` had not seen, the season's weather explains {share:.0%} of the "
        f"variance of {'log ' * results.in_logs}yields about their {about}."
    )
    text += " That is little, so take its effects of weather with caution." * (share < LITTLE_SKILL)
    return Answer(f"{share:.0%}", "How much of the ups and downs in yield the weather explains", text)


def _basis(results: Results, model: str) -> Iterator[Note]:
    """What one model's numbers rest on."""
    facts, settings = results.facts(model), results.study.models[model]
    sample = f"{facts['rows']:,} {'yields' if results.family(model).validated else 'differences'}"
    season = wording.season(required(results.study.exposure, "exposure").season)
    yield Note(
        "Model",
        f"`{model}` is fitted to {sample} from {counted(facts['regions'], 'region')}, {facts['years'][0]} to "
        f"{facts['years'][-1]}, with the weather of the season ({season}). Its form: {wording.model(settings)}.",
    )
    if results.family(model).validated:
        yield Note("Accuracy", _accuracy(results, model))
        yield Note("Intervals", _calibration(results, model))
    else:
        yield Note("Accuracy", f"`{model}` is {NOT_VALIDATED}: it does not predict single years.")
    if settings.years or settings.keep:
        yield Note("Caution", f"`{model}` speaks for part of the study only.")
    yield from (Note("Caution", f"For `{model}`, {loss}.") for loss in facts.get("losses", ()))
    if left_out := results.left_out_terms(model):
        terms = listing(map(wording.term, left_out))
        yield Note("Caution", f"`{model}` leaves out {terms}, whose effect these data cannot estimate.")


def _accuracy(results: Results, model: str) -> str:
    error, plain = _errors(results.of_model(model, "predictions"), "region_mean", results.in_logs)
    contest = _contest(results, model)
    wins = contest and contest.gain > 0 and len(results.weather_models) > 1 and model == results.ranked[0]
    text = (
        f"On years that it had not seen ({wording.validation(results.study.validation)}), `{model}` "
        f"{'predicts best, with' if wins else 'has'} a root mean squared error of {error:.3g} "
        + (f"in log yield, or about {error:.0%} of a region's yield." if results.in_logs else f"{results.unit}.")
    )
    if contest:
        text += (
            f" That is {abs(contest.gain):.1%} {'below' if contest.gain > 0 else 'above'} the "
            f"{contest.baseline_error:.3g} of `{contest.baseline}`, which knows no weather"
        )
        if f"{contest.error:.3g}" != f"{error:.3g}":
            text += f" (on the rows that the two share, where `{model}` has {contest.error:.3g})"
        text += "."
        if contest.gain > 0 and (advantages := _other_advantages(results, model, contest.baseline)):
            text += f" Not all of that gain need come from weather, given {wording.joined(advantages)}."
    verdict = ", and so does better" if plain < error else ""
    return f"{text} Guessing each region's plain mean gives an error of {plain:.3g}{verdict}."


def _errors(rows: pd.DataFrame, rival: str, in_logs: bool) -> tuple[float, float]:
    """The pooled root mean squared errors of a model's predictions and of a rival's."""
    yields = np.array([rows[it] for it in ("observed", "predicted", rival)], float)
    yields = np.log(yields[:, (yields > 0).all(axis=0)]) if in_logs else yields
    own, other = np.sqrt(pd.DataFrame((yields[1:] - yields[0]).T ** 2).mean())
    return own, other


def _other_advantages(results: Results, contender: str, baseline: str) -> list[str]:
    def traits(model: str) -> dict[str, object]:
        needs = results.study.needs_of(model)
        return {
            "its different trend": results.study.models[model].trend,
            "its use of earlier years' yields": results.family(model).uses_past_yields,
            "its covariates": needs.covariates,
            "its predictors": needs.predictors,
        }

    return [name for name, it in traits(contender).items() if it != traits(baseline)[name]]


def _warming_cautions(results: Results) -> Iterator[str]:
    chosen = {model for scenario, model in results.headlines.items() if results.warms(scenario)}
    for model in dict.fromkeys([results.best, *sorted(chosen)]) if chosen else ():
        if model in set(results.summary["model"]) and (why := results.unsafe_for_warming(model)):
            verb = "may misjudge warming" if model in chosen else "is passed over for warming"
            yield f"`{model}` {verb}: {why}."


def _calibration(results: Results, model: str) -> str:
    scores = results.scores.models.set_index("model").loc[model]
    rows, years, held = (int(scores[it]) for it in ("rows", "totals", "totals_covered"))
    sentence = (
        "A 95% interval should hold the truth 19 times in 20. "
        f"Those of `{model}` hold {scores['coverage']:.0%} of {counted(rows, 'held-out yield')}"
        + f", and the mean yield in {held} of {counted(years, 'year')}"
        * (rows > years)
    )
    chance_of_so_few = sum(math.comb(years, it) * 0.95**it * 0.05 ** (years - it) for it in range(held + 1))
    too_narrow = scores["coverage"] < LOW_COVERAGE or chance_of_so_few < 0.025
    return sentence + (": they are too narrow." if too_narrow else ".")
