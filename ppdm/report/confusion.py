"""A confusion matrix as a page shows it."""

from collections.abc import Sequence
from dataclasses import dataclass

from ppdm.common.model.metrics import Performance, RiskScores

_MAX_CLASSES_DRAWN = 16
_MAX_MISTAKES = 15


@dataclass(frozen=True)
class ConfusionCell:
    truth: str
    predicted: str
    rows: int
    share: float
    """Of the true class."""


@dataclass(frozen=True)
class Confusion:
    grid: list[list[ConfusionCell]]
    """Empty where there are too many classes to draw."""
    mistakes: list[ConfusionCell]
    """The commonest, in place of a grid."""


def confusion_of(classes: Sequence[str], scores: RiskScores) -> Confusion | None:
    """None without a matrix that fits the classes."""
    matrix = scores.confusion if isinstance(scores, Performance) else ()
    if not classes or {len(matrix), *map(len, matrix)} != {len(classes)}:
        return None
    totals = [sum(row) or 1 for row in matrix]

    def cell(i: int, j: int) -> ConfusionCell:
        return ConfusionCell(classes[i], classes[j], matrix[i][j], matrix[i][j] / totals[i])

    each = range(len(classes))
    if len(classes) <= _MAX_CLASSES_DRAWN:
        return Confusion([[cell(i, j) for j in each] for i in each], [])
    wrong = sorted((-matrix[i][j], i, j) for i in each for j in each if i != j and matrix[i][j])
    return Confusion([], [cell(i, j) for _, i, j in wrong[:_MAX_MISTAKES]])
