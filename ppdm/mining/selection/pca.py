"""Principal components of the standardized columns. From Rathi and Rajavat, equations 1 and 2."""

from ppdm.mining.encoding import Points
from ppdm.mining.examples import Examples, RowLimit
from ppdm.mining.selection.projection import Projection, principal_axes, projecting


def _fit(training: Points, examples: Examples) -> Projection:
    centre, axes, words = principal_axes(training.means, len(examples.features))
    return Projection(lambda points: (points.means - centre) @ axes, words)


SELECTOR = projecting(_fit, RowLimit(200_000))
