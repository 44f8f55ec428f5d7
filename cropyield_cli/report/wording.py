"""Settings and numbers in words. Labels are made from the settings that ran, so they cannot drift from them."""

import calendar
import re
from collections.abc import Iterable, Iterator

from cropyield_cli import features
from cropyield_cli.study.exposure import Exposure, Parts, RegionalSeason, Season
from cropyield_cli.study.families import AnyModel, family_of, knows_weather
from cropyield_cli.study.families.terms import Terms
from cropyield_cli.study.scenarios import Scenario
from cropyield_cli.study.validation import Validation

DESCRIBED = ("family", "weather", "response", "without_weather", "years", "keep", "trend", "terms", "errors", "weights")
"""Keys that have words of their own, as do `year_effects` and `periods`. Any other is quoted as the study gives it."""
QUOTED = re.compile(r"`([^`]+)`")


def plain(text: str) -> str:
    """For places that cannot set names apart."""
    return QUOTED.sub(r"\1", text)


def named(names: Iterable[str]) -> str:
    return joined(f"`{it}`" for it in names)


def signed(value: float, digits: int = 1) -> str:
    return f"{value:+z.{digits}f}".replace("-", "−")


def amount(value: float) -> str:
    """To four figures, or to three in words if it is large."""
    for size, word in ((1e9, "billion"), (1e6, "million")):
        if abs(value) >= size:
            return f"{value / size:,.{3 - min(len(str(int(abs(value) / size))), 3)}f} {word}"
    return f"{float(f'{value:.4g}'):,.10g}"


def chance(probability: float) -> str:
    """A simulation cannot show that something is certain, or impossible."""
    return "under 1%" if probability < 0.01 else "over 99%" if probability > 0.99 else f"{probability:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def term(name: str) -> str:
    """In words, if it is a term of heat or frost."""
    found = re.fullmatch(r"(dd|frost)_(-?[\d.]+)", name)
    return f"{'heat above' if found[1] == 'dd' else 'frost below'} {found[2]} °C ({name})" if found else name


def unit_of(column: str) -> str:
    return features.column(column).unit.replace("degC", "°C")


def joined(items: Iterable[object]) -> str:
    *first, last = map(str, items)
    return f"{', '.join(first)} and {last}" if first else last


def season(settings: Season | RegionalSeason) -> str:
    if isinstance(settings, RegionalSeason):
        return "each region's own dates"
    if settings.start and settings.end:
        return f"{day(settings.start)} to {day(settings.end)}"
    after = f" from {day(settings.after)} on" if settings.after else ""
    if settings.rain:
        rains = f"{settings.rain:g} mm in {settings.window_days} days{after}"
        return f"{settings.length} days from the first {rains} that no dry spell of {settings.dry_spell} days follows"
    mean = f"{settings.window_days}-day mean{after}"
    return f"{settings.length} days from when the {mean} first reaches {settings.onset:g} °C"


def periods_of_season(exposure: Exposure) -> str:
    """Nothing for calendar months."""
    if isinstance(exposure.periods, Parts):
        return f", in {exposure.periods.parts} equal parts"
    if isinstance(exposure.periods, dict):
        phases = (f"{name} ({day(first)} to {day(last)})" for name, (first, last) in exposure.periods.items())
        return f", with the phases {joined(phases)}"
    return ""


def day(month_and_day: str) -> str:
    return f"{int(month_and_day[3:])} {calendar.month_name[int(month_and_day[:2])]}"


def scenario(settings: Scenario) -> str:
    parts = []
    if settings.values is not None:
        parts.append("a season with " + joined(f"{name} at {value:g}" for name, value in settings.values.items()))
    if settings.warming is not None:
        parts.append(f"every day {abs(settings.warming):g} °C {'cooler' if settings.warming < 0 else 'warmer'}")
    if settings.detrend:
        since = settings.detrend.since
        parts.append("the observed weather without its trends in temperature" + (f" since {since}" if since else ""))
    if settings.is_ensemble:
        level, years = settings.warming_level, settings.years or ("", "")
        when = f"each at its warming level {level.column}" if level else "{} to {}".format(*years)
        parts += ["daily climate-model runs" if settings.weather else "climate models' monthly changes", when]
    if rain := settings.precip_pct:
        parts.append(f"{abs(rain):g}% {'less' if rain < 0 else 'more'} rain")
    if days := settings.shift_days:
        parts.append(f"the season {counted(abs(days), 'day')} {'earlier' if days < 0 else 'later'}")
    return ", ".join(parts + ["responses adapted to the new climate"] * settings.adapt) or "no change"


def thresholds(celsius: tuple[float, ...]) -> str:
    growing = f"Growing degree days (gdd) lie between {celsius[0]:g} and {celsius[-1]:g} °C. " * (len(celsius) > 1)
    return f"{growing}Extreme degree days (edd) lie above {celsius[-1]:g} °C."


def validation(settings: Validation) -> str:
    if settings.holdout:
        return f"{settings.holdout[0]} to {settings.holdout[1]} held out"
    if settings.rolling:
        return f"each year from {settings.rolling.first} predicted {counted(settings.rolling.horizon, 'year')} ahead"
    if settings.hottest:
        return f"the {counted(settings.hottest, 'hottest year')} held out together"
    return f"{settings.folds} folds of whole years"


def model(settings: AnyModel) -> str:
    """Models whose settings differ get different words."""
    family, terms = family_of(settings), getattr(settings, "terms", Terms())
    varied = settings.model_dump(mode="json", exclude={*DESCRIBED, "year_effects", "periods"}, exclude_defaults=True)
    if not knows_weather(settings):
        varied, parts = {}, ["The trend alone, without weather"]
    else:
        parts = [family.description, *([] if family.chooses_terms else _weather_terms(terms))]
        parts += [f"{joined(terms.predictors)} by period"] if terms.predictors else []
    parts += [f"controlling for {joined(terms.covariates)}"] if terms.covariates else []
    weights = getattr(settings, "weights", "none")
    optional = {
        "log yield" if settings.response == "log" else "yield in levels": True,
        "no trend" if settings.trend == "none" else f"{settings.trend} trend": family.validated,
        f"{periods(settings)}": periods(settings),
        f"{effects(settings)} effects": getattr(settings, "year_effects", False),
        f"weighted by {weights.replace('-', ' ')}": weights != "none",
        f"errors {errors(settings)}": getattr(settings, "errors", "year-shocks") != "year-shocks",
        "{} to {} only".format(*settings.years or (0, 0)): settings.years,
        **{f"only {key} {', '.join(values)}": True for key, values in settings.keep.items()},
        f"weather from {settings.weather}": settings.weather,
    }
    parts += [words for words, applies in optional.items() if applies]
    return "; ".join([*parts, *(f"{key}: {_plain(value)}" for key, value in varied.items())])


def _weather_terms(terms: Terms) -> Iterator[str]:
    heat = "degree days" if terms.heat == "degree-days" else f"temperature ({terms.heat})"
    if terms.only:
        yield f"the terms {', '.join(terms.only)}" + ("" if terms.heat == "degree-days" else f" of {heat}")
    else:
        yield f"{heat} and rain by {terms.by}{', interacted' if terms.interactions else ''}"
    if terms.threshold is not None:
        yield "heat threshold searched for" if terms.threshold == "search" else f"heat from {terms.threshold:g} °C"
    yield from (f"the slope of {term} varies with {joined(by)}" for term, by in terms.vary.items() if by)


def _plain(value: object) -> str:
    if isinstance(value, dict):
        return f"({', '.join(f'{key} {_plain(it)}' for key, it in value.items())})"
    return (", ".join(map(_plain, value)) or "none") if isinstance(value, list) else str(value)


def periods(settings: AnyModel) -> str:
    """Those that long differences compare."""
    return " less ".join(f"{first}–{last}" for first, last in reversed(getattr(settings, "periods", ())))


def effects(settings: AnyModel) -> str:
    if periods(settings):
        return "group"
    return {False: "region", True: "region, year", "group": "region, group × year"}[
        getattr(settings, "year_effects", False)
    ]


def trends(settings: AnyModel, by_group: bool) -> str:
    trend = "none" if periods(settings) else settings.trend
    return f"{trend}, by group" if by_group and trend != "none" else trend


def errors(settings: AnyModel) -> str:
    given = getattr(settings, "errors", "year-shocks")
    if isinstance(given, str):
        return "year shocks" if given == "year-shocks" else given
    if given.conley:
        return f"Conley's, {given.conley.km:g} km, {given.conley.kernel}"
    return f"clustered by {joined(given.cluster)}"
