"""The Gaussian kernel of expected squared distances, exact or through landmarks.

From Ilavarasi and Sathiyabhama, equations 22 to 28. For exact rows it is the usual kernel.
"""

from dataclasses import dataclass

import numpy as np

from ppdm.common.data.table import Floats
from ppdm.mining.encoding import Points

LANDMARKS = 500


def expected_distances(a: Points, b: Points) -> Floats:
    """E‖x − y‖² = E‖x‖² − 2 E(x·y) + E‖y‖², for x and y drawn independently."""
    left, right = a.means.astype(float), b.means.astype(float)
    distances: Floats = left @ (-2 * right.T)
    distances += (np.einsum("ij,ij->i", left, left) + a.variances)[:, None]
    distances += np.einsum("ij,ij->i", right, right) + b.variances
    return np.maximum(distances, 0, out=distances)


@dataclass(frozen=True, eq=False)
class Gaussian:
    """A row's likeness to each of some fixed rows."""

    anchors: Points
    gamma: float

    @classmethod
    def around(cls, training: Points) -> "Gaussian":
        """γ is one over the total variance, which is scikit-learn's "scale" for standard scores."""
        variance = training.means.var(axis=0, dtype=float).sum() + training.variances.mean()
        return cls(training, 1 / (float(variance) or 1.0))

    def __call__(self, points: Points) -> Floats:
        likeness = expected_distances(points, self.anchors)
        likeness *= -self.gamma
        return np.exp(likeness, out=likeness)


def nystroem(training: Points, landmarks: int) -> tuple[Gaussian, Floats]:
    """A kernel against a few of the rows, and the matrix that turns its values into coordinates.

    Dot products of those coordinates approximate the kernel, exactly if every row is a landmark.
    """
    rows = np.random.default_rng(0).permutation(len(training.means))[:landmarks]
    # Landmarks are exact points: each row's own variance is then counted once.
    anchors = Points(training.means[rows], np.zeros(len(rows)))
    kernel = Gaussian(anchors, Gaussian.around(training).gamma)
    sizes, directions = np.linalg.eigh(kernel(anchors))
    kept = sizes > sizes[-1] * 1e-10
    return kernel, directions[:, kept] / np.sqrt(sizes[kept])
