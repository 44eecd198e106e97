"""Say where in a table something is, without saying what is there."""

from collections.abc import Sequence

from ppdm.common.data.table import Positions

_MAX_LISTED = 8


def place(lines: Positions | None, rows: Sequence[int] | Positions) -> str:
    """Such as "lines 3 and 4". A source without lines counts its rows from 1."""
    shown = [str(row + 1 if lines is None else lines[row]) for row in rows[:_MAX_LISTED]]
    unit = "row" if lines is None else "line"
    if len(rows) == 1:
        return f"{unit} {shown[0]}"
    last = f"{len(rows) - len(shown):,} more" if len(rows) > len(shown) else shown.pop()
    return f"{unit}s {', '.join(shown)} and {last}"
