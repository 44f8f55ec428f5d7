"""The colours, dashes and markers that all figures share."""

from collections.abc import Sequence
from dataclasses import dataclass

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
"""Okabe and Ito's, which stay apart under colour blindness."""
BLUE, ORANGE, GREEN, PINK, YELLOW, SKY, BLACK, GREY = COLOURS
DASHED, DOTTED, DASH_DOTTED = "4 2", "1 2", "5 2 1 2"
MARKERS = {
    "circle": "m-{r} 0a{r} {r} 0 1 0 {d} 0a{r} {r} 0 1 0-{d} 0z",
    "square": "m-{r}-{r}h{d}v{d}h-{d}z",
    "diamond": "m0-{r}l{r} {r}l-{r} {r}l-{r}-{r}z",
    "triangle": "m0-{r}l{r} {d}h-{d}z",
    "cross": "m-{r}-{r}l{d} {d}m0-{d}l-{d} {d}",
    "dash": "m-{r} 0h{d}",
}
"""Paths about a point, given a radius and a diameter."""


@dataclass(frozen=True)
class Pen:
    colour: str = BLUE
    width: float = 1.2
    dashes: str = ""
    opacity: float = 1
    marker: str = "circle"
    radius: float = 1.6
    hollow: bool = False


Palette = dict[str, Pen]
AXIS = Pen(BLACK, 0.6)
GUIDE = Pen(GREY, 0.6)


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def palette(names: Sequence[str]) -> Palette:
    """A pen for each name, to keep through all figures. Dashes let a line show through another."""
    return {name: Pen(colour(at), dashes=("", DASHED, DASH_DOTTED)[at % 3]) for at, name in enumerate(names)}
