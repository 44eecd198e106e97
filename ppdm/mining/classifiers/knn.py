"""The five nearest neighbours, by expected distance where the release is generalized."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from ppdm.common.data.table import Floats
from ppdm.mining.classifiers.encoded import Learned, on_points
from ppdm.mining.encoding import Matrix, Points
from ppdm.mining.examples import Examples, RowLimit

_NEIGHBOURS = 5
# In more dimensions a k-d tree visits most rows anyway, and far more slowly than a matrix product.
_TREE_WIDTH = 8


def _learn(training: Points, examples: Examples) -> Learned:
    # E‖x − y‖² is the means' squared distance plus both variances. One more coordinate adds the
    # training row's. The query's own is the same for every neighbour, so it changes no order.
    placed = _beside(training.means, np.sqrt(training.variances))
    # Identical rows, such as one group's, vote together: any five of them would be arbitrary.
    as_bytes = placed.view(f"V{placed[0].nbytes}").ravel()
    _, first, spot = np.unique(as_bytes, return_index=True, return_inverse=True)
    people = np.zeros((len(first), len(examples.label.names)))
    np.add.at(people, (spot, examples.label.codes), 1)
    sizes, votes = people.sum(axis=1), people * examples.class_weights
    search = "kd_tree" if placed.shape[1] <= _TREE_WIDTH else "brute"
    index = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(first)), algorithm=search)
    index.fit(placed[first])

    def probabilities(points: Points) -> Floats:
        queries = _beside(points.means, np.zeros(len(points.means)))
        nearest = index.kneighbors(queries, return_distance=False)
        needed = sizes[nearest].cumsum(axis=1) - sizes[nearest] < _NEIGHBOURS
        total = np.einsum("ij,ijk->ik", needed, votes[nearest])
        return np.asarray(total / total.sum(axis=1, keepdims=True))

    variant = "by expected distances" if training.variances.any() else None
    return Learned(probabilities, variant, working_width=_NEIGHBOURS * people.shape[1])


def _beside(means: Matrix, extra: Floats) -> Matrix:
    return np.ascontiguousarray(np.column_stack([means, extra.astype(np.float32)]))


CLASSIFIER = on_points(_learn, RowLimit(50_000))
