"""Markdown tables with our figure first and the printed one in brackets."""

import math
from collections.abc import Iterable, Sequence

import pandas as pd

from ppdm.compare.comparison import Comparison


def mean_of(comparison: Comparison, figure: str, **where: str) -> float:
    """Over the summary's rows that fit. NaN if any of them failed."""
    rows: pd.DataFrame = comparison.summary
    for column, value in where.items():
        rows = rows[rows[column] == value]
    return math.nan if rows["failed_folds"].any() else float(rows[figure].mean())


def beside(ours: float, printed: float | None = None, *, places: int = 1, scale: int = 100) -> str:
    """`ours` is scaled to the paper's units, which are percent unless told otherwise."""
    text = "n/a" if math.isnan(ours) else f"{ours * scale:,.{places}f}"
    return text if printed is None else f"{text} ({printed:,.{places}f})"


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return f"{title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)
