"""The page: lays blocks out as HTML, and saves each figure and table beside it."""

from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future
from html import escape
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

from cropyield_cli import __version__
from cropyield_cli.artifacts import report
from cropyield_cli.report.blocks import Answer, Block, Code, Figure, File, Heading, Note
from cropyield_cli.report.drawing import export
from cropyield_cli.report.drawing.canvas import LINE
from cropyield_cli.report.latex import as_latex
from cropyield_cli.report.tables import ShownColumn, TableBlock, write_csv
from cropyield_cli.report.wording import QUOTED, plain
from cropyield_cli.store.draft import STAMP, Draft

MOST_ROWS = 300
"""Of a table in the page."""
LONGEST_NAME = 24
FORMATS = {"Figure": {"PNG": "png", "PDF": "pdf"}, "Table": {"CSV": "csv", "LaTeX": "tex"}}
SIMULATED = "All data in this report are simulated. It says nothing of any real place."
HEAD = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="cropyield {}">
<meta name="cropyield" content="{}">
<link rel="icon" href="data:,">
<title>{}</title>
<style>
{}</style>
</head>
"""


class Html(str):
    """Markup. Any other string is escaped on its way into the page."""


def html(template: str, *values: object) -> Html:
    return Html(template.format(*(it if isinstance(it, Html) else escape(str(it)) for it in values)))


def _prose(text: str) -> Html:
    """Names and settings between backticks are set as code, so that a model called `weather` reads as a name."""
    return Html(QUOTED.sub(r"<code>\1</code>", escape(text)))


def _all(parts: Iterable[Html]) -> Html:
    return Html("\n".join(parts))


class Page:
    def __init__(self, draft: Draft, pool: Executor, simulated: bool) -> None:
        self._draft, self._pool, self._simulated = draft, pool, simulated
        self._sections: dict[str, list[Html]] = {}
        self._numbers: Counter[str] = Counter()
        self._exports: list[Future[None]] = []

    def add(self, heading: str, blocks: Iterable[Block]) -> None:
        """A section without blocks is left out."""
        if items := [self._item(block) for block in blocks]:
            self._sections[heading] = items

    def write(self, title: str, subtitle: str) -> None:
        ids, style = {it: it.split()[0].lower() for it in self._sections}, files(__package__).joinpath("page.css")
        links = _all(html('<a href="#{}">{}</a>', ids[it], it) for it in ids)
        sections = _all(
            html('<section id="{}">\n<h2>{}</h2>\n{}\n</section>', ids[heading], heading, _all(items))
            for heading, items in self._sections.items()
        )
        notice = html('<p class="simulated">{}</p>', SIMULATED) if self._simulated else ""
        header = html('<h1>{}</h1>\n<p class="subtitle">{}</p>\n{}<nav>{}</nav>', title, subtitle, notice, links)
        title += " (simulated data)" * self._simulated
        page = html(HEAD, __version__, self._draft.stamp()[STAMP], title, Html(style.read_text(encoding="utf-8")))
        body = html("<body>\n<header>\n{}\n</header>\n<main>\n{}\n</main>\n</body>\n</html>\n", header, sections)
        self._draft.path(report.PAGE).write_text(page + body, encoding="utf-8")
        for it in self._exports:
            it.result()

    def _item(self, block: Block) -> Html:
        match block:
            case Answer(number, title, text, interval):
                side = html('<div class="number"><b>{}</b> {}</div>', number, interval) if number else ""
                frame = '<div class="answer">{} <div><h3>{}</h3>\n<p>{}</p></div></div>'
                return html(frame, side, _prose(title), _prose(text))
            case Note(label, text):
                return html("<dl><dt>{}</dt>\n<dd>{}</dd></dl>", label, _prose(text))
            case Heading(text):
                return html("<h3>{}</h3>", text)
            case Code(caption, text):
                return html("<details open><summary>{}</summary><pre>{}</pre></details>", caption, text)
            case File(name, caption, content):
                self._path(name).write_bytes(content)
                return html('<p><a href="{}">{}</a>: {}</p>', quote(name), name, caption)
            case Figure():
                return self._figure(block)
            case TableBlock():
                return self._table(block)
        return html("<p>{}</p>", _prose(block))

    def _figure(self, figure: Figure) -> Html:
        name, caption, drawing = figure
        if self._simulated:
            drawing.text(2, drawing.height + 2, "Simulated data", "start", size=8)
            drawing.height += LINE
        stand_ins = export.stand_ins(drawing)
        png, pdf = (self._path(report.figure(name, it)) for it in ("png", "pdf"))
        self._exports.append(self._pool.submit(export.save, drawing, stand_ins, png, pdf))  # while the page is built
        key = ", ".join(f"{number} stands for {word}" for word, number in stand_ins.items())
        caption += f" In the PNG and PDF files, for lack of a font, {key}." * bool(key)
        caption = self._caption("Figure", caption, report.figure, name)
        return html("<figure>\n{}\n<figcaption>{}</figcaption>\n</figure>", Html(drawing.svg()), caption)

    def _table(self, table: TableBlock) -> Html:
        columns, rows = table.cells(), table.rows.assign(data="simulated") if self._simulated else table.rows
        write_csv(self._path(report.table(table.name, "csv")), rows)
        latex = as_latex(plain(table.caption) + " Simulated data." * self._simulated, columns, table.rule)
        self._path(report.table(table.name, "tex")).write_text(latex, encoding="utf-8")
        frame = "<details><summary>{}</summary>{}</details>"
        frame = frame if table.folded else "<figure><figcaption>{}</figcaption>{}</figure>"
        return html(frame, self._caption("Table", table.caption, report.table, table.name), _grid(table, columns))

    def _caption(self, kind: str, text: str, file: Callable[[str, str], str], name: str) -> Html:
        self._numbers[kind] += 1
        links = (html('<a href="{}">{}</a>', quote(file(name, it)), label) for label, it in FORMATS[kind].items())
        number = f"{kind} {self._numbers[kind]}"
        return html('<b>{}.</b> {}\n<span class="files">{}</span>', number, _prose(text), _all(links))

    def _path(self, name: str) -> Path:
        return self._draft.path(f"{report.FOLDER}/{name}")


def _grid(table: TableBlock, columns: list[ShownColumn]) -> Html:
    count = len(columns[0].cells) if columns else 0
    shown, marks = count if table.directory else min(count, MOST_ROWS), list(map(_alignment, columns))
    head = "".join(f'<th scope="col"{mark}>{escape(it.heading)}</th>' for it, mark in zip(columns, marks, strict=True))
    cells = [
        [f"<td{mark}>{escape(text)}</td>" for text in it.cells[:shown]] for it, mark in zip(columns, marks, strict=True)
    ]
    starts = (
        f' id="{table.name}-{at}"' * table.directory + ' class="rule"' * (at == table.rule) for at in range(shown)
    )
    body = "".join(f"<tr{start}>{''.join(row)}</tr>\n" for start, *row in zip(starts, *cells, strict=True))
    box, look = "scroll" + " directory" * table.directory, ' class="wrapped"' * bool(table.rule)
    more = f'<p class="note">The other {count - shown:,} rows are in the CSV file.</p>' * (count > shown)
    grid = f"<table{look}>\n<thead><tr>{head}</tr></thead>\n<tbody>\n{body}</tbody>\n</table>"
    return Html(f'<div class="{box}" tabindex="0">\n{grid}\n</div>\n{more}')


def _alignment(column: ShownColumn) -> str:
    """A column of names is not broken at their hyphens."""
    are_names = all(len(it) <= LONGEST_NAME and " " not in it for it in column.cells[:MOST_ROWS])
    return ' class="n"' if column.numeric else ' class="w"' * are_names
