"""Principal components of the standardized columns. From Rathi and Rajavat, equations 1 and 2."""

from ppdm.mining.encoding import Points
from ppdm.mining.examples import Examples, RowLimit
from ppdm.mining.selection.base import Selection, Selector, Threshold
from ppdm.mining.selection.projection import Projection, principal_axes, project

_ROWS = RowLimit(200_000)


def select(examples: Examples, threshold: Threshold) -> Selection:
    return project(examples, _ROWS, _fit)


def _fit(training: Points, examples: Examples) -> Projection:
    centre, axes, words = principal_axes(training.means, len(examples.features))
    return Projection(lambda points: (points.means - centre) @ axes, words)


SELECTOR = Selector(select, _ROWS.forecast, projects=True)
