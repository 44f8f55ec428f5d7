"""A table as LaTeX that fits the page of an `article`, and needs no package but booktabs.

Text is wrapped. Columns that are still too wide, and rows that are too many, go on in further floats.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from cropyield_cli.report.tables import ShownColumn

# Lengths are in points, for \footnotesize in a 10 pt article.
TEXT_WIDTH = 345
GAP = 6
LAYOUTS = (("footnotesize", 1.0, 72), ("footnotesize", 1.0, 45), ("scriptsize", 0.95, 45))
"""Tried in turn before a table is split: the font, its relative width, and how narrow a column of text may be."""
SHORT_HEADING = 60
PAGE_LINES = 48
CELL_LINES = 20
LONGEST_WORD = 16
"""Characters, beyond which a word may break anywhere."""
LONGEST_CELL = 500
WIDTHS = (
    dict.fromkeys("0123456789–", 4.3)
    | dict.fromkeys('abcdeghknopquvxyz_?$#/{}\\~^*"', 4.8)
    | dict.fromkeys(" il.,:;!'[]|", 2.9)
    | dict.fromkeys("fjrst()-°²", 3.6)
    | dict.fromkeys("MW—Æ", 8.8)
    | {"…": 11.5}
)
OTHER_WIDTH, CODE_WIDTH = 7.2, 46
SYMBOLS = (
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
    | {"−": "$-$", "°": r"$^\circ$", "²": "$^2$", "³": "$^3$", "₂": "$_2$", "×": r"$\times$", "±": r"$\pm$"}
    | {"–": "--", "—": "---", "’": "'", "…": r"\dots{}", "ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}"}
    | {"Ł": r"\L{}", "æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "\u0131": r"\i{}"}
)
ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327", "`'^~=u.\"rHvdc", strict=True)
)
ANY_LETTER = r"\providecommand{\anyletter}[2]{\ifdefined\Umathcode#1\else{[}U+#2{]}\fi}"
"""XeLaTeX and LuaLaTeX set any script. pdfLaTeX would stop, so it gets the character's code."""


class _Text(NamedTuple):
    escaped: str
    width: float
    """Never less than Computer Modern's."""
    words: list[list[float]]
    """The widths of each word's pieces that cannot be broken."""


def as_latex(caption: str, columns: Sequence[ShownColumn], rule: int | None = None) -> str:
    """`rule` is the row above which a line is drawn."""
    texts = [list(map(_measured, [it.heading, *it.cells])) for it in columns]
    spans, numeric = [_span(it) for it in columns], [it.numeric for it in columns]
    layouts = [(font, scale, _sets(numeric, spans, TEXT_WIDTH / scale, narrow)) for font, scale, narrow in LAYOUTS]
    font, scale, sets = min(layouts, key=lambda layout: len(layout[2]))
    floats: list[str] = []
    for widths in sets:
        set_out = [_set_out(texts[at], width, scale, numeric[at]) for at, width in widths.items()]
        head, *lines = (" & ".join(row) + r" \\" for row in zip(*(cells for cells, _ in set_out), strict=True))
        heights = [max(row) for row in zip(*(heights for _, heights in set_out), strict=True)]
        for rows in _pages(heights, PAGE_LINES - _lines(_measured(caption), TEXT_WIDTH) * 2):
            again = "\\addtocounter{table}{-1}\n\\caption[]{(continued)}"
            parts = [
                "\\begin{table}[htbp]\n\\centering\\sloppy",
                again if floats else rf"\caption{{{_measured(caption).escaped}}}",
                rf"\smallskip\{font}\setlength{{\tabcolsep}}{{{GAP * scale / 2:g}pt}}",
                rf"\begin{{tabular}}{{@{{}}{''.join('r' if numeric[at] else 'l' for at in widths)}@{{}}}}",
                f"\\toprule\n{head}\n\\midrule",
                *("\\midrule\n" * (rows.start != row == rule) + lines[row] for row in rows),
                "\\bottomrule\n\\end{tabular}\n\\end{table}\n",
            ]
            floats.append("\n".join(parts))
    # LaTeX can hold only so many floats that are waiting for a page.
    text = "".join(it + "\\clearpage\n" * (at % 8 == 7) for at, it in enumerate(floats))
    return f"{ANY_LETTER}\n{text}" if r"\anyletter" in text else text


def _span(column: ShownColumn) -> tuple[float, float, float]:
    """The widths of a column's longest word, of its longest cell, and of its heading."""
    heading, *cells = map(_measured, [column.heading, *set(column.cells)])
    word = max((piece for it in (heading, *cells) for word in it.words for piece in word), default=0)
    return word, max([word, *(it.width for it in cells)]), heading.width


def _sets(
    numeric: list[bool], spans: list[tuple[float, float, float]], page: float, narrowest_text: float
) -> list[dict[int, float]]:
    """Sets of columns, with the width of each. Every set starts with the first one or two, which name the row."""
    least = [
        word if is_number else max(word, min(whole, narrowest_text), whole / CELL_LINES)
        for (word, whole, _), is_number in zip(spans, numeric, strict=True)
    ]
    wanted = [max(whole, min(head, SHORT_HEADING)) - it for (_, whole, head), it in zip(spans, least, strict=True)]
    naming = [0, 1] if len(least) > 2 and not numeric[1] and least[0] + least[1] < page / 2 else [0]
    sets = [list(naming)] if spans else []
    for at in range(len(naming), len(least)):
        if sum(least[it] + GAP for it in sets[-1]) + least[at] > page and sets[-1] != naming:
            sets.append(list(naming))
        sets[-1].append(at)

    def widths(columns: list[int]) -> dict[int, float]:
        spare = page + GAP - sum(least[at] + GAP for at in columns)
        granted = min(1, max(spare, 0) / (sum(wanted[at] for at in columns) or 1))
        return {at: least[at] + granted * wanted[at] + 1e-6 for at in columns}

    return list(map(widths, sets))


def _set_out(texts: list[_Text], width: float, scale: float, numeric: bool) -> tuple[list[str], list[int]]:
    """A column's heading and cells, wrapped if need be, and the lines that each takes."""
    cells, lines = [it.escaped for it in texts], [1] * len(texts)
    for row in (row for row, it in enumerate(texts) if it.width > width):
        box = rf"\parbox[{'t' if row else 'b'}]{{{width * scale:.1f}pt}}"
        cells[row] = rf"{box}{{\{'raggedleft' if numeric else 'raggedright'}\strut {cells[row]}\strut}}"
        lines[row] = _lines(texts[row], width)
    return cells, lines


def _pages(heights: list[int], lines: int) -> Iterator[range]:
    """Runs of rows that fit under the headings, whose height comes first."""
    start, used = 0, heights[0]
    for row, own in enumerate(heights[1:]):
        if used + own > lines and row > start:
            yield range(start, row)
            start, used = row, heights[0]
        used += own
    yield range(start, len(heights) - 1)


def _lines(text: _Text, width: float) -> int:
    lines, used = 1, 0.0
    for word in text.words:
        for piece in word:
            lines, used = (lines + 1, piece) if used + piece > width else (lines, used + piece)
        used += WIDTHS[" "]
    return lines


@lru_cache(maxsize=100_000)
def _measured(text: str) -> _Text:
    text = " ".join(unicodedata.normalize("NFC", text).split())
    most = LONGEST_CELL * len(text) // (len(text) + 9 * sum(_letter(it)[2] for it in text if it > "\x7f") or 1)
    words = list(map(_word, (text if len(text) <= most else f"{text[:most]}…").split()))
    widths = [pieces for _, pieces in words]
    return _Text(" ".join(it for it, _ in words), sum(map(sum, widths)) + WIDTHS[" "] * len(words[1:]), widths)


@lru_cache(maxsize=100_000)
def _word(word: str) -> tuple[str, list[float]]:
    letters, widths, coded = zip(*map(_letter, word), strict=True)
    if len(word) > LONGEST_WORD or any(coded):
        return r"\allowbreak{}".join(letters), list(widths)
    return "".join(letters), [sum(widths)]


@lru_cache(maxsize=10_000)
def _letter(character: str) -> tuple[str, float, bool]:
    """Its LaTeX, its width, and whether pdfLaTeX would set its code in its place."""
    (base, *marks), width = list(unicodedata.normalize("NFD", character)), WIDTHS.get(character, OTHER_WIDTH)
    if character in SYMBOLS or not character.isprintable():
        return SYMBOLS.get(character, ""), width, False
    if not base.isascii() or len(marks) > 1 or not set(marks) <= ACCENTS.keys() or (marks and not base.isalpha()):
        return rf"\anyletter{{{character}}}{{{ord(character):04X}}}", CODE_WIDTH, True
    return rf"\{ACCENTS[marks[0]]}{{{base}}}" if marks else SYMBOLS.get(base, base), width, False
