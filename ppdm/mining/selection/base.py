"""What every selection method takes and gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.table import Table
from ppdm.mining.examples import Examples

Threshold: TypeAlias = Literal["auto", "mean"] | float


@dataclass(frozen=True, eq=False)
class Selection:
    scores: Mapping[str, float]
    """For every column, in the table's order."""
    selected: tuple[str, ...]
    """In the table's order."""
    cutoff: float | None = None
    note: str | None = None
    warning: str | None = None
    project: Callable[[Table, GroupStatistics], Table] | None = None
    """Turns the selected columns into components, for a method that makes new columns."""

    def apply(
        self, table: Table, group_statistics: GroupStatistics
    ) -> tuple[Table, GroupStatistics]:
        """What the classifiers see of a table."""
        kept = table.select(self.selected)
        if self.project:
            return self.project(kept, group_statistics), GroupStatistics()
        return kept, group_statistics


@dataclass(frozen=True)
class Selector:
    select: Callable[[Examples, Threshold], Selection]
    forecast: Callable[[int, int], str | None] = lambda rows, columns: None
    """What it will do differently with this many training rows and columns."""
    takes_threshold: bool = False
    projects: bool = False
    """Its components mix the columns, and the classifiers see those."""
