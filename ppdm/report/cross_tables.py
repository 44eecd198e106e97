"""A cross-table as rows of text, the same on a page, in a terminal and in CSV."""

from collections.abc import Callable, Iterable

from ppdm.common.model.count_answers import ROUNDING, CrossTable

HIDDEN = "hidden"


def rows_of(table: CrossTable, written: Callable[[int], str] = "{:,}".format) -> list[list[str]]:
    """The heading comes first. A total adds up what is shown, so it tells nothing of the rest."""
    rows = [[*row, _total(row)] for row in table.counts]
    rows.append([_total(column) for column in zip(*rows, strict=True)])
    return [
        [table.columns[0], *table.levels[1], "Total shown"],
        *(
            [name, *(HIDDEN if cell is None else written(cell) for cell in row)]
            for name, row in zip((*table.levels[0], "Total shown"), rows, strict=True)
        ),
    ]


def how_to_read(table: CrossTable) -> str:
    return (
        f"A cell of fewer than {table.hidden_under} people is hidden, as is any that would give "
        f"one away. The rest are rounded to {ROUNDING}, and the totals add up what is shown."
    )


def _total(cells: Iterable[int | None]) -> int | None:
    shown = [cell for cell in cells if cell is not None]
    return sum(shown) if shown else None
