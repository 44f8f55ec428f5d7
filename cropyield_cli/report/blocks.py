"""What a section of the page is made of. What came from a user's file always stays text."""

from typing import NamedTuple

from cropyield_cli.report.drawing.canvas import Canvas
from cropyield_cli.report.tables import TableBlock


class Answer(NamedTuple):
    """A main result: a number set large, what it answers, and the sentences that qualify it."""

    number: str
    title: str
    text: str
    interval: str = ""
    """Set under the number, so that neither is quoted alone."""


class Note(NamedTuple):
    """A paragraph with a label beside it."""

    label: str
    text: str


class Heading(NamedTuple):
    text: str


class Figure(NamedTuple):
    name: str
    caption: str
    drawing: Canvas


class Code(NamedTuple):
    caption: str
    text: str


class File(NamedTuple):
    """Saved beside the page, which links to it."""

    name: str
    caption: str
    content: bytes


Block = str | Answer | Note | Heading | Figure | TableBlock | Code | File
"""A plain string is a paragraph."""
