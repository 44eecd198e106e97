"""Totals and notes below a table, which are not people."""

import re
from collections.abc import Sequence

from ppdm.readers.cells.normalization import tidy_text
from ppdm.readers.formats.headers import is_value

TAIL_ROWS = 30
_TOTAL = re.compile(
    r"(?i)((grand |sub)?total[set]?( (g[eé]n[eé]rale?|geral|complessivo))?|sum|summ[ae]|suma"
    r"|gesamt(summe|ergebnis)?|ergebnis|insgesamt|(eind)?totaal|razem|celkem|yhteensä|toplam"
    r"|итого|всего|общий итог|合計|合计|総計|总计|average|mean)( ?\((n ?= ?)?\d+\))? ?:?"
)
_ROW_COUNT = re.compile(r"\(\d+ rows?( affected)?\)|\d+ rows selected\.")
"""As the consoles of databases end their output."""


def footer_rows(tail: list[list[str]], lines: Sequence[int]) -> int:
    """How many of a table's last rows are totals, or notes that a blank line sets apart."""
    rows = [[text for cell in row if (text := tidy_text(cell))] for row in tail]
    is_table = max(map(len, rows), default=0) > 1
    footer = 0
    for row in range(len(rows) - 1, 0, -1):
        if not is_table or not rows[row]:
            break
        if len(rows[row]) == 1 and _ROW_COUNT.fullmatch(rows[row][0]):
            footer = len(rows) - row
        elif len(rows[row]) == 1 and not is_value(rows[row][0]):
            spaced = lines[row] - lines[row - 1] > lines[1] - lines[0] and row > 1
            footer = len(rows) - row if spaced else footer
        elif _is_total(rows[row], rows[:row]):
            footer = len(rows) - row
        else:
            break
    return footer


def footer_warning(line: int) -> str:
    return f"From line {line} on it holds totals or notes, which are skipped."


def _is_total(row: list[str], above: list[list[str]]) -> bool:
    """A word that starts other rows too is a category."""
    alone = all(other[:1] != row[:1] for other in above)
    return bool(_TOTAL.fullmatch(row[0])) and all(map(is_value, row[1:])) and alone
