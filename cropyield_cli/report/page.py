"""Lays the sections out as one page, and saves each figure and table beside it."""

import base64
from collections import Counter
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from cropyield_cli import __version__
from cropyield_cli.report.blocks import Block, Code, Figure, Table
from cropyield_cli.report.tables import MOST_ROWS, Cells, as_latex, write_csv
from cropyield_cli.store.draft import STAMP, Draft

DOTS_PER_INCH = 200


class Page:
    def __init__(self, draft: Draft, title: str, simulated: bool) -> None:
        self._draft, self._title, self._simulated = draft, title, simulated
        self._sections: list[dict[str, Any]] = []
        self._numbers: Counter[str] = Counter()

    def add(self, heading: str, blocks: Iterable[Block]) -> None:
        """A section without blocks is left out."""
        if items := [self._item(block) for block in blocks]:
            self._sections.append({"heading": heading, "id": heading.split()[0].lower(), "blocks": items})

    def write(self) -> None:
        templates = Environment(
            loader=PackageLoader(__package__),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        html = templates.get_template("page.html").render(
            title=self._title,
            simulated=self._simulated,
            sections=self._sections,
            version=__version__,
            provenance=self._draft.stamp()[STAMP],
        )
        self._draft.path("report/index.html").write_text(html, encoding="utf-8")

    def _item(self, block: Block) -> dict[str, Any]:
        if isinstance(block, str):
            return {"kind": "paragraph", "text": block}
        if isinstance(block, Code):
            return {"kind": "code", "caption": block.caption, "text": block.text}
        item = self._figure(block) if isinstance(block, Figure) else self._table(block)
        self._numbers[item["kind"]] += 1
        return item | {"number": self._numbers[item["kind"]], "caption": block.caption, "file": quote(block.name)}

    def _figure(self, figure: Figure) -> dict[str, Any]:
        drawing, png = figure.drawing, self._draft.path(f"report/figures/{figure.name}.png")
        if self._simulated:
            drawing.text(0.003, 0.003, "Simulated data", fontsize=8, color="#666666", va="bottom")
        # Laid out once: saving would otherwise draw the figure twice for each format.
        if layout := drawing.get_layout_engine():
            layout.execute(drawing)
        drawing.set_layout_engine(None)
        drawing.savefig(png, dpi=DOTS_PER_INCH, pil_kwargs={"compress_level": 3})
        drawing.savefig(png.with_suffix(".pdf"), metadata={"CreationDate": None})
        return {"kind": "figure", "image": base64.b64encode(png.read_bytes()).decode()}

    def _table(self, table: Table) -> dict[str, Any]:
        cells = Cells.of(table)
        rows = table.rows.assign(data="simulated") if self._simulated else table.rows
        write_csv(self._draft.path(f"report/tables/{table.name}.csv"), rows)
        latex = as_latex(f"{table.caption} Simulated data." if self._simulated else table.caption, cells)
        self._draft.path(f"report/tables/{table.name}.tex").write_text(latex, encoding="utf-8")
        more = max(0, len(cells.rows) - MOST_ROWS)
        return {"kind": "table", "cells": cells, "rows": cells.rows[:MOST_ROWS], "more": more, "folded": table.folded}
