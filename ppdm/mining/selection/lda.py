"""The directions that best part the classes. From Rathi and Rajavat, equations 8 to 12."""

import numpy as np

from ppdm.common.basics.text import counted
from ppdm.common.data.table import Floats
from ppdm.mining.encoding import Matrix, Points
from ppdm.mining.examples import Examples, RowLimit
from ppdm.mining.selection.projection import Projection, projecting

_MIN_RIDGE = 1e-3


def _fit(training: Points, examples: Examples) -> Projection:
    """The leading eigenvectors of S_W⁻¹ S_B, by way of a matrix with one row for each class."""
    values, codes, present = training.means, examples.label.codes, examples.classes_present
    centres = np.zeros((len(examples.label.names), values.shape[1]), np.float32)
    centres[present] = [values[codes == code].mean(axis=0, dtype=float) for code in present]
    shares = (examples.label.counts() * examples.class_weights)[present]
    shares /= shares.sum()
    centre = shares @ centres[present]
    between = (centres[present] - centre) * np.sqrt(shares)[:, None]

    directions = _solve_within(values - centres[codes], between.T)
    ratios, mixtures = np.linalg.eigh(between @ directions)
    kept = int(np.clip(np.count_nonzero(ratios > ratios[-1] * 1e-9), 1, len(present) - 1))
    # Scaled so that a class spreads by 1 along each axis.
    axes = (directions @ mixtures / np.sqrt(np.maximum(ratios, 1e-12)))[:, ::-1][:, :kept]
    return Projection(lambda points: (points.means - centre) @ axes, counted(kept, "discriminant"))


def _solve_within(residuals: Matrix, targets: Floats) -> Floats:
    """(S_W + ridge)⁻¹ targets.

    S_W itself has no inverse with categories, with more columns than rows, or with a column that
    parts the classes perfectly. The ridge fades as rows outnumber columns.
    """
    rows, width = residuals.shape
    ridge = _MIN_RIDGE + width / rows / 4
    scaled = residuals.astype(float) / np.sqrt(rows)
    if width <= rows:
        return np.asarray(np.linalg.solve(scaled.T @ scaled + ridge * np.eye(width), targets))
    # Woodbury's identity keeps the matrix to the smaller side.
    inner = np.linalg.solve(scaled @ scaled.T + ridge * np.eye(rows), scaled @ targets)
    return np.asarray((targets - scaled.T @ inner) / ridge)


SELECTOR = projecting(_fit, RowLimit(200_000))
