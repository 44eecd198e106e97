import numpy as np
import pytest

from ppdm.common.model.tree import Feature, Node, Split, Tree
from ppdm.mining.merging import merged_branches


@pytest.mark.parametrize("root", [(100, 100), (10, 10), (900, 900), (199, 1)])
@pytest.mark.parametrize(("left", "splits"), [((50, 50), {}), ((90, 10), {0: [[1], [2]]})])
def test_a_split_is_judged_by_its_children_whatever_the_parent_weighs(root, left, splits):
    counts = np.array([root, left, left[::-1]], float)
    split = Split(feature=0, children=(1, 2), threshold=0.0)
    nodes = [Node(people=200, weights=root, split=split)]
    nodes += [Node(people=100, weights=tuple(own)) for own in counts[1:]]
    features = (Feature(column="x", kind="number"),)
    tree = Tree(algorithm="cart", classes=("no", "yes"), features=features, nodes=tuple(nodes))
    assert merged_branches(tree, counts, np.array([200, 100, 100]), 10) == splits
