"""Names, numbers, years and dates as people write them.

One spelling must fit a whole column, so a decimal mark, or the order of day and month, is never guessed in silence.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cropyield_cli.errors import UserError

SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁽⁾"
"""Footnote marks, which Unicode's normal forms would turn into digits."""

NO_VALUE = (
    *("", "na", "n/a", "n.a.", "nan", "<na>", "null", "none", "missing", "?", "-", "--", "---", "–", "—"),
    *(".", "..", "...", ":", "n.d.", "n/d", "#n/a", "#div/0!", "#value!", "#ref!", "#num!"),
)
_GROUPING = {".": ",", ",": "."}

SERIAL = "spreadsheet day numbers"
_WITH_YEAR = ("%d-%m-{}", "%m-%d-{}", "%d-%b-{}", "%d-%B-{}", "%b-%d-{}", "%B-%d-{}", "%d%b{}")
FORMATS = (
    *("%Y-%m-%d", "%Y%m%d", "%Y-%b-%d"),
    *(it.format(year) for year in ("%Y", "%y") for it in _WITH_YEAR),
    *("%y-%m-%d", SERIAL),
)
_TIME_OF_DAY = r"[T ]\s*\d{1,2}:\d\d.*$"
_SEPARATORS = r"[\s/.,-]+"
_YEAR = re.compile(r"(?<!\d)(?<!\d[.,])((?:1[789]|2[012])\d\d)(?: ?[-/–—_] ?(\d{4}|\d\d))?(?![.,]?\d)")
_FOOTNOTE = re.compile(rf"[{SUPERSCRIPTS}]+|(?<=\d{{4}}) ?[(\[]?\d[)\]/]$")
Dates = NDArray[np.datetime64]


@lru_cache(maxsize=1 << 17)
def tidy(text: str) -> str:
    """Text without stray white space, and whole numbers without the `.0` that a data frame gave them."""
    text = " ".join(unicodedata.normalize("NFC", text).replace("\ufeff", "").replace("\u200b", "").split())
    return text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text


@lru_cache(maxsize=1 << 17)
def fold(text: str) -> str:
    """What two spellings of one name have in common."""
    if text.isascii() and text.isdecimal():
        return text.lstrip("0") or "0"
    text = unicodedata.normalize("NFKD", tidy(text).rstrip(SUPERSCRIPTS) or text).casefold()
    # Punctuation between digits tells 1.11 from 11.1; only Latin accents are dropped, as other scripts need theirs.
    parts = re.sub(r"(?<=\d)[\W_]+(?=\d)|^-(?=\d)", "\0", re.sub("[\u0300-\u036f]", "", text))
    plain = "".join(it for it in parts if it == "\0" or unicodedata.category(it)[0] in "LMN")
    return (plain.lstrip("0") or "0") if plain.isdecimal() else plain


def stem(heading: str) -> str:
    """A heading without what it adds in brackets."""
    return re.split(r"[(\[]", heading)[0]


def positions(labels: Iterable[str], known: Sequence[str]) -> NDArray[np.intp]:
    """The place of each label in `known`, or -1. An exact match comes first; a loose one must be the only one."""
    if isinstance(labels, pd.Series | pd.Index):
        codes, distinct = labels.factorize()
        return np.append(positions(distinct.tolist(), known), -1)[codes]
    exact, loose = _places(tuple(known))
    return np.array([exact[it] if it in exact else loose.get(fold(it), -1) for it in labels], dtype=np.intp)


@lru_cache(maxsize=8)
def _places(known: tuple[str, ...]) -> tuple[dict[str, int], dict[str, int]]:
    folded = [fold(it) for it in known]
    counts = Counter(folded)
    loose = {label: place for place, label in enumerate(folded) if label and counts[label] == 1}
    return {label: place for place, label in enumerate(known)}, loose


def _fit_decimal(texts: pa.Array, decimal: str) -> NDArray[np.bool_]:
    group = f"[{_GROUPING[decimal]} '’]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}})"  # the last groups by lakhs
    pattern = rf"^[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?$"
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def _read_numbers(texts: pa.Array, decimal: str) -> NDArray[np.float64]:
    bare = pc.replace_substring_regex(texts, f"[{_GROUPING[decimal]} '’+]", "")
    return pc.replace_substring(bare, decimal, ".").cast(pa.float64()).to_numpy()


def _unmarked(texts: pa.Array) -> pa.Array:
    """In lower case, and without the footnote mark or Eurostat flag that may follow a number."""
    unmarked = pc.replace_substring_regex(
        texts, rf"([\d:])(\s?[*†‡{SUPERSCRIPTS}]+| [beprz]{{1,2}}| ?\([epr]\))\s*$", r"\1"
    )
    return pc.replace_substring(pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(unmarked, "NFKC"))), "−", "-")


def decimal_mark(texts: list[str]) -> str | None:
    """The mark that a sample of cells shows to be the decimal one, if it does."""
    plain = _unmarked(pa.array(texts, pa.string()))
    point, comma = _fit_decimal(plain, "."), _fit_decimal(plain, ",")
    votes = {".": np.count_nonzero(point & ~comma), ",": np.count_nonzero(comma & ~point)}
    return next((mark for mark in votes if votes[mark] > 10 * votes[_GROUPING[mark]]), None)


def parse_numbers(texts: pa.Array, decimal: str | None, marks: Mapping[str, float], where: str) -> NDArray[np.float64]:
    """`decimal` settles columns that read either way, such as 1,234. `marks` are words that stand for values."""
    plain = _unmarked(texts)
    words = dict.fromkeys(NO_VALUE, np.nan) | {mark.lower(): value for mark, value in marks.items()}
    word = pc.index_in(plain, pa.array(words)).fill_null(-1).to_numpy()
    result = np.array([*words.values(), np.nan])[word]
    written = plain.filter(word < 0)
    fits = {mark: _fit_decimal(written, mark) for mark in _GROUPING}
    readings = {mark: _read_numbers(written, mark) for mark in fits if fits[mark].all()}
    if not readings:
        raise UserError(f"{where}: {_fault(texts.filter(word < 0), fits)}")
    if len(readings) == 2 and decimal is None and (differs := readings["."] != readings[","]).any():
        at = int(differs.argmax())
        raise UserError(
            f"{where}: '{written[at]}' may be {readings['.'][at]:g} or {readings[','][at]:g}. "
            'Say which mark is the decimal one, with `decimal: "."` or `decimal: ","`.'
        )
    result[word < 0] = readings[decimal] if decimal in readings else next(iter(readings.values()))
    return result


def _fault(texts: pa.Array, fits: dict[str, NDArray[np.bool_]]) -> str:
    if (neither := ~fits["."] & ~fits[","]).any():
        return f"'{texts[int(neither.argmax())]}' is not a number. Fix it, or list it as a code under `missing`."
    point, comma = (texts[int(fits[mark].argmin())] for mark in ",.")
    return f"'{point}' and '{comma}' use different decimal marks. Write the whole column with one."


def split_year(text: str) -> tuple[str, str] | None:
    """The one year or span of years that a cell names, and its other words: `Prel. 2019/20` is `2019-20`, `Prel.`."""
    text = text if text.isascii() else re.sub(r"\d", lambda digit: str(int(digit[0])), text)
    if whole := re.fullmatch(r"([12])[,. ]?(\d{3})([.,]0+|-\d\d-\d\d([T ].*)?)?", text.strip()):
        return whole[1] + whole[2], ""
    text = re.sub(r"\[YR\d{4}\]", "", _FOOTNOTE.sub("", text))  # the World Bank repeats the year
    if len(found := list(_YEAR.finditer(text))) != 1:
        return None
    words = f"{text[: found[0].start()]} {text[found[0].end() :]}"
    return "-".join(filter(None, found[0].groups())), re.sub(r"\(\s*\)", "", words).strip(" _*†‡")


def parse_year(text: str, year_label: str | None, where: str) -> float:
    """The harvest year. NaN for what is no single harvest: `Total`, `2015-2019`, or a sentence."""
    years, words = split_year(text) or ("", text)
    if not re.search(r"\d", text) or len(words.split()) > 2:
        return np.nan
    first, _, second = years.partition("-")
    if not first or re.search(r"\d", words):
        raise UserError(f"{where}: '{text}' is not a year. Give one year, in four digits.")
    if not second:
        return int(first)
    if not str(int(first) + 1).endswith(second):
        return np.nan
    if not year_label:
        raise UserError(
            f"{where}: '{text}' may be the harvest of {first} or of {int(first) + 1}. Say which, with "
            "`year_label: start` or `year_label: end`."
        )
    return int(first) + (year_label == "end")


def parse_dates(texts: list[str], date_format: str | None, where: str) -> tuple[Dates, str | None]:
    """The dates, and the spelling that they have. Cells without a digit, such as `Total`, give NaT."""
    given = pd.Series(texts, dtype=str)
    dated = given.str.contains(r"\d").to_numpy(dtype=bool)
    result = np.full(len(given), np.datetime64("NaT", "D"))
    if not dated.any():
        return result, date_format
    given = given[dated]
    plain = given.str.replace(_TIME_OF_DAY, "", regex=True).str.replace(_SEPARATORS, "-", regex=True)
    # A workbook's true dates arrive in the first format, whatever its cells show.
    candidates = (date_format, FORMATS[0]) if date_format else FORMATS
    readings = {it: _read_dates(plain, it) for it in candidates if not np.isnat(_read_dates(plain[:1], it)[0])}
    whole = {spelling: dates for spelling, dates in readings.items() if not np.isnat(dates).any()}
    if not whole:
        best = min((np.isnat(dates) for dates in readings.values()), key=np.sum, default=np.ones(1))
        odd = given.iloc[int(best.argmax())]
        like = f" written like '{given.iloc[int(best.argmin())]}'" if readings else ""
        raise UserError(f"{where}: '{odd}' is not a date{like}. Write every date as 2001-12-31, or set `date_format`.")
    (spelling, dates), *others = whole.items()
    for other, other_dates in others:
        if (differs := dates != other_dates).any():
            at = int(differs.argmax())
            raise UserError(
                f"{where}: '{given.iloc[at]}' may be {dates[at]} or {other_dates[at]}. Say which, with "
                f'`date_format: "{spelling}"` or `date_format: "{other}"`.'
            )
    result[dated] = dates
    return result, None if others else spelling


def _read_dates(texts: pd.Series, spelling: str) -> Dates:
    if spelling == SERIAL:
        days = pd.to_numeric(texts.where(texts.str.fullmatch(r"[0-9]{5}")))
        return np.datetime64("1899-12-30") + days.to_numpy().astype("timedelta64[D]")
    if spelling == "%Y%m%d":
        texts = texts.where(texts.str.len() == 8)
    pattern = re.sub(_SEPARATORS, "-", re.sub(_TIME_OF_DAY, "", spelling))
    dates = pd.to_datetime(texts, format=pattern, errors="coerce", cache=False)
    if "%y" in spelling:  # records are of the past
        dates = dates.mask(dates > pd.Timestamp.now(), dates - pd.DateOffset(years=100))
    return dates.to_numpy().astype("datetime64[D]")


def dates_from_parts(year: NDArray[np.float64], month: NDArray[np.float64], day: NDArray[np.float64]) -> Dates:
    """NaT where a part is missing or there is no such day."""
    month, day = month.clip(0, 13), day.clip(0, 32)
    months = ((year - 1970) * 12 + month - 1).astype("timedelta64[M]") + np.datetime64("1970-01")
    dates = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    exists = (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)
    return np.where(exists, dates, np.datetime64("NaT", "D"))
