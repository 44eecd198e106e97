"""Grow one tiny tree, so that its kernels are in the cache when a study comes to need them."""

import sys

import numpy as np

from ppdm.common.data.table import Categories, Numbers, Table
from ppdm.mining.trees.study import grow_study_tree


def rehearse(kind: str) -> None:
    """On one kind of column only, which leaves the other kind's kernels to the study itself."""
    codes = np.arange(200, dtype=np.int32) % 4
    is_category = kind == "category"
    column = Categories(codes, tuple("abcd")) if is_category else Numbers(codes.astype(float))
    # An impure label, so that there is something to prune.
    label = Categories(np.where(np.arange(200) < 50, 0, codes % 2), ("no", "yes"))
    for algorithm in ("cart", "c45"):
        grow_study_tree(
            algorithm, Table({"x": column}), label, min_leaf=5, class_weights=np.ones(2)
        )


if __name__ == "__main__":
    rehearse(*sys.argv[1:])
