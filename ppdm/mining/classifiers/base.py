"""What every classifier takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass

from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.table import Floats, Table
from ppdm.common.model.linear import LinearModel
from ppdm.common.model.tree import Tree
from ppdm.mining.examples import Examples


@dataclass(frozen=True, eq=False)
class FittedModel:
    probabilities: Callable[[Table, GroupStatistics], Floats]
    """For at least one row, with a column for each of the label's names."""
    tree: Tree | None = None
    variant: str | None = None
    """What ran, where that differs from the classifier's usual form."""
    linear: LinearModel | None = None


@dataclass(frozen=True)
class Classifier:
    fit: Callable[[Examples], FittedModel]
    forecast: Callable[[int, int], str | None] = lambda rows, columns: None
    """What it will do differently with this many training rows and columns."""
    gives_tree: bool = False
    """A tree copes with any rows. The others get two or more classes, all in use, and a column
    that varies."""
