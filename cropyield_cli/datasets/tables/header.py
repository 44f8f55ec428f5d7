"""Which of a file's first rows is its header."""

import re
from collections.abc import Iterable, Sequence

from cropyield_cli.datasets.tables.names import fold

MOST_TITLE_ROWS = 60
SAMPLE_ROWS = 300
"""The rows from which a file's separator and decimal mark are learnt."""


def find_header(rows: Sequence[Sequence[str]], expected: Iterable[str]) -> tuple[tuple[int, int], int]:
    """A score, and the first row that has it: the most expected names, then the most words."""
    names = {fold(it) for it in expected} - {""}

    def score(row: Sequence[str]) -> tuple[int, int]:
        words = [cell for cell in row[:500] if re.match(r"\W*[^\W\d]", cell)]
        stems = ({fold(cell), fold(re.split(r"[(\[]", cell)[0])} for cell in words if len(cell) < 100)
        return len(names & set().union(*stems)), len(words)

    scores = [score(row) for row in rows[: MOST_TITLE_ROWS + 1]] or [(0, 0)]
    return max(scores), scores.index(max(scores))
