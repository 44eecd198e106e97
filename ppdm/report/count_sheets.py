"""Answers from counts as rows of text, the same on a page, in a terminal and in CSV."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from ppdm.common.basics.names import qualified
from ppdm.common.model.bands import MISSING
from ppdm.common.model.count_answers import CrossTable, Described
from ppdm.common.model.metrics import Report
from ppdm.report.forest import forests_of, interval_text, ratio_text
from ppdm.report.formatting import number, percent, percent_range
from ppdm.report.survival_plot import plots_of

HIDDEN = "hidden"
Written = Callable[[int], str]


@dataclass(frozen=True)
class Sheet:
    title: str
    rows: list[list[str]]
    """The heading comes first."""
    note: str


def sheets_of(report: Report) -> list[Sheet]:
    """All that a terminal shows."""
    sheets = [table_one(report)] if report.description else []
    for forest in forests_of(report):
        rows = [
            [qualified(r.party, r.column), r.level, r.reference, ratio_text(r), interval_text(r)]
            for ratios in forest.covariates.values()
            for r in ratios
        ]
        heading = ["Column", "Band", "Against", forest.name, "95% interval"]
        sheets.append(Sheet(forest.title, [heading, *rows], forest.on_noise))
    for plot in plots_of(report):
        rows = [
            [c.level, f"{c.people:,}", number(c.times[-1]), percent(share), percent_range(interval)]
            for c in plot.curves
            for share, interval in [(c.survival[-1], c.survival_ci[-1])]
        ]
        heading = [plot.column, "People", f"Up to {plot.time}", "Survival", "95% interval"]
        sheets.append(Sheet(plot.title, [heading, *rows], plot.note))
    return sheets + [cross_table(table) for table in report.tables or ()]


def cross_table(table: CrossTable, written: Written = "{:,}".format) -> Sheet:
    rows: list[list[int | None]]
    if table.totals:
        total, note = "Total", _on_noise(table.noise or 0, table.hidden_under)
        rows = [[*row, own] for row, own in zip(table.counts, table.totals[0], strict=True)]
        rows.append([*table.totals[1], table.people])
    else:
        total = "Total shown"
        note = (
            f"A cell of fewer than {table.hidden_under} people is hidden, as is any that would "
            "give one away. The rest are rounded to 5, and the totals add up what is shown."
        )
        rows = [[*row, _shown(row)] for row in table.counts]
        rows.append([_shown(column) for column in zip(*rows, strict=True)])
    body = (
        [name, *(HIDDEN if cell is None else written(cell) for cell in row)]
        for name, row in zip((*table.levels[0], total), rows, strict=True)
    )
    heading = [table.columns[0], *table.levels[1], total]
    return Sheet(" by ".join(table.columns), [heading, *body], note)


def table_one(report: Report, written: Written = "{:,}".format) -> Sheet:
    """A column's first row has its name. Its levels follow, each with an empty first cell."""
    described = report.description or ()
    first = described[0]
    classes = [f"{report.label} = {name}" for name in first.classes]
    people = [HIDDEN if n is None else written(n) for n in (*first.totals[1], first.people)]
    rows = [["Characteristic", "Level", *classes, "All", "Standardised difference"]]
    rows.append(["People", "n", *people, ""])
    repeated = {c for c, own in groupby(sorted(d.column for d in described)) if len([*own]) > 1}
    for each in described:
        own = _rows_of(each, written) or [[""] * (len(people) + 1)]
        name = qualified(each.party, each.column) if each.column in repeated else each.column
        difference = each.standardised_difference
        rows.append([name, *own[0], "" if difference is None else f"{difference:.2f}"])
        rows += [["", *row, ""] for row in own[1:]]
    note = "Cells give people and their share of the class. "
    note += _on_noise(max(each.noise for each in described), first.hidden_under)
    return Sheet(f"Table 1, by {report.label}", rows, note)


def _rows_of(described: Described, written: Written) -> list[list[str]]:
    def share(count: int | None, total: int | None) -> str:
        if count is None or not total:
            return HIDDEN
        return f"{written(count)} ({100 * count / total:.1f}%)"

    def spread(quartiles: Sequence[float | str] | None) -> str:
        texts = [each if isinstance(each, str) else f"{each:.10g}" for each in quartiles or ()]
        return "{1} ({0} to {2})".format(*texts) if texts else HIDDEN

    totals = (*described.totals[1], described.people)
    rows = [
        ["missing" if level == MISSING else level, *map(share, (*counts, total), totals)]
        for level, counts, total in zip(
            described.levels, described.counts, described.totals[0], strict=True
        )
    ]
    if described.quartiles:
        rows.insert(0, ["median (quartiles)", *map(spread, described.quartiles)])
    return rows


def _on_noise(noise: float, least: int) -> str:
    size = f"about {noise:,.0f} people" if noise > 1.5 else "a person or less"
    return (
        f"Noise moves each count by {size} (one standard deviation). A count under {least} is "
        "hidden, and the totals include it."
    )


def _shown(cells: Iterable[int | None]) -> int | None:
    shown = [cell for cell in cells if cell is not None]
    return sum(shown) if shown else None
