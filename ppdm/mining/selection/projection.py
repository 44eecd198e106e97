"""What PCA, kernel PCA and LDA share: they replace all the columns by a few mixtures of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.decomposition import PCA

from ppdm.common.basics.text import counted
from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.table import Floats, Numbers, Table
from ppdm.mining.encoding import Encoder, Points
from ppdm.mining.examples import Examples, RowLimit, joined
from ppdm.mining.selection.base import Selection, Selector
from ppdm.mining.selection.correlation import correlations

_VARIANCE_KEPT = 0.95
_MIN_ALLOWED, _MAX_ALLOWED = 10, 100


@dataclass(frozen=True, eq=False)
class Projection:
    components: Callable[[Points], Floats]
    description: str
    working_width: int = 0


Fit = Callable[[Points, Examples], Projection]


def projecting(fit: Fit, limit: RowLimit) -> Selector:
    return Selector(lambda rows, _: _project(rows, limit, fit), limit.forecast, projects=True)


def _project(examples: Examples, limit: RowLimit, fit: Fit) -> Selection:
    scores, every_column = correlations(examples), tuple(examples.features)
    if cause := examples.nothing_to_learn():
        return Selection(
            scores, every_column, note=f"The columns are kept as they are, as {cause}."
        )
    sample, sampled = limit.apply(examples)
    encoder = Encoder(sample)
    points = encoder.points(sample.features, sample.group_statistics)
    if not np.ptp(points.means, axis=0).any():
        note = "The columns are kept as they are, as they hardly vary."
        return Selection(scores, every_column, note=note)
    projection = fit(points, sample)

    def as_table(table: Table, group_statistics: GroupStatistics) -> Table:
        values = encoder.apply(
            projection.components, table, group_statistics, width=projection.working_width
        )
        columns = enumerate(np.ascontiguousarray(values.T), 1)
        return Table({f"component {number}": Numbers(column) for number, column in columns})

    note = (
        f"The models see {joined(projection.description, sampled, encoder.remark)}. "
        "The scores are the columns' correlations with the label."
    )
    return Selection(scores, every_column, note=note, project=as_table)


def principal_axes(values: np.ndarray, columns: int) -> tuple[Floats, Floats, str]:
    """The centre, the fewest axes that hold 95% of the variance, and words for how many.

    There are no more axes than the table had `columns`, within bounds, so that it does not grow.
    """
    most = min(int(np.clip(columns, _MIN_ALLOWED, _MAX_ALLOWED)), *values.shape)
    pca = PCA(most, random_state=0).fit(values)
    held = np.cumsum(pca.explained_variance_ratio_)
    kept = min(int(np.searchsorted(held, _VARIANCE_KEPT)) + 1, most)
    words = f"{counted(kept, 'component')} with {held[kept - 1]:.0%} of the variance"
    return pca.mean_, pca.components_[:kept].T, words
