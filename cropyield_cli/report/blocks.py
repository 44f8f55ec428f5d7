"""What a section of the page is made of. Paragraphs are plain strings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    import matplotlib.figure


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    drawing: "matplotlib.figure.Figure"


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    rows: pd.DataFrame
    """Saved whole as CSV."""
    columns: Mapping[str, tuple[str, str]]
    """The heading and the format of each column to show, if it exists and holds anything."""
    folded: bool = False
    """Closed until the reader opens it."""


@dataclass(frozen=True)
class Code:
    caption: str
    text: str


Block = str | Figure | Table | Code
