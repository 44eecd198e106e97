"""Which branches of a mined tree to merge, given the true rows that reach them.

A split is worth the log-likelihood that it adds, less Akaike's penalty for its free class shares.
That weighs shares and not only the predicted class, so a rare outcome keeps its ranking.
"""

import numpy as np
from scipy.special import xlogy

from ppdm.common.data.table import Floats, Positions
from ppdm.common.model.tree import Tree

Branches = list[list[int]]
"""A split's children, in groups. A group of several becomes one leaf."""

_PENALTY_PER_SHARE = 1.0
_MAX_LOSS_TO_MERGE = 10.0
"""In log-likelihood. A small leaf does not take a subtree that is worth more down with it."""


def merged_branches(
    tree: Tree, counts: Floats, people: Positions, min_leaf: int
) -> dict[int, Branches]:
    """The nodes that still split. `counts`, by class, and `people` are given for every node."""
    worth, splits = np.zeros(len(tree.nodes)), {}
    # A denoised node's counts need not be the sum of its children's, which is what a merge gives.
    below = [(i, c) for i, node in enumerate(tree.nodes) if node.split for c in node.split.children]
    parents, members = np.array(below, np.intp).reshape(-1, 2).T
    merged = np.zeros_like(counts)
    np.add.at(merged, parents, counts[members])
    fits = _log_likelihood(counts).tolist()
    to_beat = (_log_likelihood(merged) + _penalty(merged)).tolist()
    for index in reversed(range(len(tree.nodes))):
        if (split := tree.nodes[index].split) is None:
            continue
        if len(split.children) == 2 and min(people[child] for child in split.children) >= min_leaf:
            # The usual case has nothing to choose.
            groups = [[0], [1]]
            gain = sum(fits[c] + worth[c] for c in split.children) - to_beat[index]
        else:
            children = np.array(split.children)
            groups, gain = _grouped(counts[children], people[children], worth[children], min_leaf)
        if len(groups) > 1 and gain > 0:
            worth[index] = gain
            splits[index] = [[split.children[branch] for branch in group] for group in groups]
    return splits


def _grouped(
    counts: Floats, people: Positions, worth: Floats, min_leaf: int
) -> tuple[Branches, float]:
    """Smallest first, a leaf joins its most alike sibling if it is too small or does not differ."""
    groups = {branch: [branch] for branch in range(len(counts))}
    whole = counts.sum(axis=0)
    penalty = _penalty(whole)
    waiting = set(np.flatnonzero(worth == 0).tolist())
    while waiting and len(groups) > 1:
        leaf = min(waiting, key=lambda branch: (people[branch], branch))
        waiting.remove(leaf)
        others = np.array([branch for branch in groups if branch != leaf])
        apart = _log_likelihood(counts[others]) + _log_likelihood(counts[leaf]) + worth[others]
        losses = apart - _log_likelihood(counts[others] + counts[leaf]) - penalty
        best = int(others[losses.argmin()])
        is_affordable = worth[best] == 0 or losses.min() <= _MAX_LOSS_TO_MERGE
        if losses.min() <= 0 or (people[leaf] < min_leaf and is_affordable):
            groups[best] += groups.pop(leaf)
            counts[best] += counts[leaf]
            people[best] += people[leaf]
            worth[best] = 0
            waiting.add(best)
    kept = list(groups)
    gain = _log_likelihood(counts[kept]).sum() - _log_likelihood(whole) - penalty * (len(kept) - 1)
    return sorted(map(sorted, groups.values())), float(gain + worth[kept].sum())


def _penalty(counts: Floats) -> Floats:
    return np.asarray(_PENALTY_PER_SHARE * np.maximum(np.count_nonzero(counts, axis=-1) - 1, 1))


def _log_likelihood(counts: Floats) -> Floats:
    totals = counts.sum(axis=-1)
    return np.asarray(xlogy(counts, counts).sum(axis=-1) - xlogy(totals, totals))
