"""The canvas that every figure is drawn on.

Lengths are in points, from the top left. Text stays text, so a browser sets any script with its reader's fonts.
"""

import re
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from html import escape
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cropyield_cli.report.drawing.pens import MARKERS, Pen

WIDTH = 518.4
"""A journal's full page: 7.2 inches."""
FONTS = "'Libertinus Serif','Times New Roman','Liberation Serif',Times,serif"
FONT_SIZE = 9.5
LINE = 1.2 * FONT_SIZE
LETTER_WIDTHS = (
    dict.fromkeys(" .,:;'|!ijlt/", 0.28)
    | dict.fromkeys("frs()[]-°I", 0.37)
    | dict.fromkeys("0123456789abcdeghknopquvxyz_", 0.5)
    | dict.fromkeys("mMW%", 0.88)
)
"""In ems, about those of Times."""
NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
Anchor = Literal["start", "middle", "end"]
Shape = Literal["line", "area", "points"]


@lru_cache(maxsize=10_000)
def text_width(text: str, size: float = FONT_SIZE) -> float:
    """An estimate, since the font that will set it is not known."""
    return size * sum(LETTER_WIDTHS.get(it, 1 if unicodedata.east_asian_width(it) in "WF" else 0.66) for it in text)


def wrapped(text: str, room: float) -> list[str]:
    """The lines of a text, none wider than `room`."""
    lines, letters = [text], len(text)
    while letters > 1 and max(map(text_width, lines), default=0) > room:
        letters -= 1
        lines = textwrap.wrap(text, letters)
    return lines


def as_text(text: str) -> str:
    return escape(NOT_XML.sub(" ", text))


class Text(NamedTuple):
    """One line. `y` is that of the middle of its letters, and upright text is read from the bottom up."""

    x: float
    y: float
    words: str
    anchor: Anchor
    size: float
    upright: bool

    def svg(self) -> str:
        place = f'x="{self.x:.1f}" y="{self.y + 0.3 * self.size:.1f}" text-anchor="{self.anchor}"'
        turn = f' transform="rotate(-90 {self.x:.1f} {self.y:.1f})"' if self.upright else ""
        return f'<text {place} font-size="{self.size:.1f}"{turn}>{as_text(self.words)}</text>'


@dataclass
class Canvas:
    height: float = 0
    elements: list[str] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)
    links: str = ""
    """Elements for the page alone."""

    def draw(self, shape: Shape, x: ArrayLike, y: ArrayLike, pen: Pen) -> None:
        """A NaN ends one line or area, and the next point starts another."""
        marker = MARKERS[pen.marker].format(r=pen.radius, d=2 * pen.radius) if shape == "points" else ""
        steps, joined = [], False
        for across, down in np.column_stack([np.asarray(x, float), np.asarray(y, float)]).tolist():
            if known := across == across and down == down:
                steps.append(f"{'L' if joined else 'M'}{across:.2f} {down:.2f}{marker}")
            joined = known and not marker
        fill = "none" if shape == "line" else "white" if pen.hollow else pen.colour
        self.path("".join(steps), fill, None if shape == "area" else pen, pen.opacity)

    def path(self, steps: str, fill: str, outline: Pen | None, opacity: float = 1) -> None:
        look = f'fill="{fill}" fill-opacity="{opacity:g}"'
        if outline:
            look += f' stroke="{outline.colour}" stroke-width="{outline.width:g}" stroke-opacity="{opacity:g}"'
            look += f' stroke-dasharray="{outline.dashes}"' * bool(outline.dashes and fill == "none")
        if steps:
            self.elements.append(f'<path d="{steps}" {look}/>')

    def text(
        self, x: float, y: float, words: str, anchor: Anchor = "middle", size: float = FONT_SIZE, upright: bool = False
    ) -> None:
        self.texts.append(Text(float(x), float(y), NOT_XML.sub(" ", words), anchor, size, upright))

    def lines(self, x: float, y: float, lines: Sequence[str], anchor: Anchor = "middle") -> None:
        """`y` is that of the middle of them all."""
        for at, line in enumerate(lines):
            self.text(x, y + LINE * (at - (len(lines) - 1) / 2), line, anchor)

    def svg(self, shapes_only: bool = False) -> str:
        parts = self.elements if shapes_only else [*self.elements, *(it.svg() for it in self.texts), self.links]
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {self.height:.1f}" '
            f'font-family="{FONTS}" stroke-linejoin="round">{"".join(parts)}</svg>'
        )
