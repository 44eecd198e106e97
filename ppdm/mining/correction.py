"""Correct a tree that was mined on released rows, from the true training rows in its leaves."""

from dataclasses import dataclass

import numpy as np

from ppdm.common.data.table import Categories, Floats, Positions, Table
from ppdm.common.model.tree import Node, Split, Tree
from ppdm.mining.merging import Branches, merged_branches

_PRIOR_ROWS = 3.0
"""A node's class shares are shrunk towards its parent's, as if by so many more rows."""
_LOSS_PER_RULE = 0.7
"""About what a rule gains by fitting chance alone."""


@dataclass(frozen=True, eq=False)
class Correction:
    tree: Tree
    node_of: Positions
    """For each mined node, the corrected tree's node that its rows reach. A leaf's is a leaf."""
    corrected_rules: int
    """The mined rules that were merged, or that now predict another class."""

    def of_view(self, view: Tree) -> Tree:
        """The same correction of the mined tree in other units."""
        nodes, features = list(self.tree.nodes), list(self.tree.features)
        # Of the mined nodes that reach a split, the first is the one that it was.
        for new, old in enumerate(np.unique(self.node_of, return_index=True)[1].tolist()):
            if (split := nodes[new].split) and (seen := view.nodes[old].split):
                features[split.feature] = view.features[seen.feature]
                split = split.model_copy(update={"threshold": seen.threshold})
                nodes[new] = nodes[new].model_copy(update={"split": split})
        return view.replace(features=tuple(features), nodes=tuple(nodes))


def correct(tree: Tree, counts: Positions, class_weights: Floats, min_leaf: int) -> Correction:
    """`counts` has the true training rows of each leaf by class, or a sample of them.

    Thresholds and names play no part, so every view of one tree gets the same shape.

    No figure rests on fewer than `min_leaf` people. A leaf with fewer true rows is merged. Where
    that would cost a whole subtree, or where a sample merely missed its people, it keeps its mined
    figures, which rest on `min_leaf` released rows, and its true rows are not shown.
    """
    mined = np.array([node.weights for node in tree.nodes]) / class_weights
    released = np.array([node.people for node in tree.nodes])
    true = summed_upward(tree, counts)
    sampled = min(true[0].sum() / max(released[0], 1), 1.0)
    # The people whom a sample left out count as they were released.
    evidence = true + (1 - sampled) * mined
    splits = merged_branches(tree, evidence, evidence.sum(axis=1).round().astype(np.intp), min_leaf)
    shape, node_of = _reshaped(tree, splits)

    def regrouped(values: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(shape.nodes), *values.shape[1:]), values.dtype)
        np.add.at(sums, node_of[tree.leaves], values[tree.leaves])
        return summed_upward(shape, sums)

    true, mined = regrouped(true), regrouped(mined)
    shown = _without_small_leaves(shape, true, min_leaf)
    is_exact = sampled == 1 and np.array_equal(shown, true)
    people = true.sum(axis=1) if is_exact else regrouped(released)
    weights = _shrunk_shares(shape, shown, mined, sampled) * class_weights
    weights *= np.maximum(people, 1)[:, None]
    nodes = tuple(
        Node(people=count, weights=line, split=node.split)
        for node, count, line in zip(shape.nodes, people.tolist(), weights.tolist(), strict=True)
    )
    rules_joined = np.bincount(node_of[tree.leaves])
    changed = (
        rules_joined[new] > 1 or nodes[new].predicted != tree.nodes[old].predicted
        for old, new in zip(tree.leaves, node_of[tree.leaves], strict=True)
    )
    return Correction(shape.replace(nodes=nodes), node_of, sum(map(bool, changed)))


def corrected_loss(tree: Tree, counts: Positions, class_weights: Floats, min_leaf: int) -> float:
    """The corrected tree's Brier loss on the counted rows, and a price for each of its rules."""
    correction = correct(tree, counts, class_weights, min_leaf)
    shares = correction.tree.node_probabilities()[correction.node_of]
    errors = 1 - 2 * shares + (shares**2).sum(axis=1, keepdims=True)
    loss = (counts * class_weights * errors).sum()
    return float(loss + _LOSS_PER_RULE * len(correction.tree.leaves))


def cut_back(tree: Tree, leaves: int) -> Tree:
    """With at most so many rules. The splits that the fewest people reach go first."""
    if len(tree.leaves) <= leaves:
        return tree
    kept, reached = {}, {0}
    for index in sorted(range(len(tree.nodes)), key=lambda index: -tree.nodes[index].people):
        split = tree.nodes[index].split
        if split and index in reached and len(split.children) <= leaves:
            kept[index], leaves = (
                [[child] for child in split.children],
                leaves - len(split.children) + 1,
            )
            reached.update(split.children)
    return _reshaped(tree, kept)[0]


def artifactual_patterns(
    tree: Tree, counts: Positions, class_weights: Floats, *, sampled: bool = False
) -> float | None:
    """The share of rules whose class is not a most common one among the true rows they cover."""
    leaves = tree.leaves
    covered = counts[leaves] * class_weights
    own_class = covered[np.arange(len(leaves)), [tree.nodes[leaf].predicted for leaf in leaves]]
    is_empty = covered.sum(axis=1) == 0
    artifactual = is_empty | (own_class < covered.max(axis=1) * (1 - 1e-9))
    if sampled:  # A rule may cover nobody only because its people were not in the sample.
        artifactual = artifactual[~is_empty]
    return float(artifactual.mean()) if len(artifactual) else None


def leaf_counts(tree: Tree, features: Table, label: Categories) -> Positions:
    """What an audit counts, from the rows themselves: by node and class, zero above the leaves."""
    counts = np.zeros((len(tree.nodes), len(tree.classes)), np.intp)
    known = ~label.missing
    np.add.at(counts, (tree.leaf_of(features)[known], label.codes[known]), 1)
    return counts


def summed_upward(tree: Tree, at_leaves: np.ndarray) -> np.ndarray:
    depths, parents = [0] * len(tree.nodes), [0] * len(tree.nodes)
    for index, node in enumerate(tree.nodes):
        for child in node.split.children if node.split else ():
            depths[child], parents[child] = depths[index] + 1, index
    sums, depth_of, parent_of = at_leaves.copy(), np.array(depths), np.array(parents)
    sums[parent_of[1:]] = 0
    for depth in range(max(depths), 0, -1):
        np.add.at(sums, parent_of[depth_of == depth], sums[depth_of == depth])
    return sums


def _reshaped(tree: Tree, splits: dict[int, Branches]) -> tuple[Tree, Positions]:
    """The tree with only these splits, still with mined figures, and each mined node's place."""
    node_of, groups, kept = [-1] * len(tree.nodes), [[0]], {}
    for place, group in enumerate(groups):  # It grows as branches are found.
        for index in group:
            node_of[index] = place
        if (split := tree.nodes[group[0]].split) and len(group) == 1 and group[0] in splits:
            kept[place] = split, splits[group[0]], len(groups)
            groups += splits[group[0]]
    for index, node in enumerate(tree.nodes):
        for child in node.split.children if node.split else ():
            if node_of[child] < 0:
                node_of[child] = node_of[index]

    used = sorted({split.feature for split, _, _ in kept.values()})
    nodes = tuple(
        tree.nodes[group[0]].model_copy(
            update={"split": _with_branches(*kept[place], used) if place in kept else None}
        )
        for place, group in enumerate(groups)
    )
    features = tuple(tree.features[index] for index in used)
    return tree.replace(features=features, nodes=nodes), np.array(node_of, np.intp)


def _with_branches(split: Split, branches: Branches, first_child: int, used: list[int]) -> Split:
    branch_of = {child: branch for branch, group in enumerate(branches) for child in group}
    codes: Branches = [[] for _ in branches] if split.groups else []
    for child, own in zip(split.children, split.groups, strict=False):
        codes[branch_of[child]] += own
    return split.replace(
        feature=used.index(split.feature),
        children=tuple(range(first_child, first_child + len(branches))),
        groups=tuple(tuple(sorted(own)) for own in codes),
        other=branch_of[split.children[split.other]],
        missing=branch_of[split.children[split.missing]],
    )


def _without_small_leaves(tree: Tree, true: Positions, min_leaf: int) -> Positions:
    """The true counts that the class shares may rest on."""
    leaves = np.array(tree.leaves)
    sizes = true[leaves].sum(axis=1)
    small = leaves[sizes < min_leaf]
    shown = true.copy()
    shown[small] = 0
    # A label holder knows the totals, and could subtract the other leaves to see these few people.
    if true[small].sum() < min_leaf <= sizes.max():
        shown[leaves[sizes.argmax()]] += true[small].sum(axis=0)
    return summed_upward(tree, shown)


def _shrunk_shares(tree: Tree, true: Positions, mined: Floats, sampled: float) -> Floats:
    """The smaller the sample, the more the mined shares take the place of the parent's."""
    shares = mined / mined.sum(axis=1, keepdims=True)
    if true[0].any() and sampled == 1:
        shares[0] = true[0] / true[0].sum()
    for index, node in enumerate(tree.nodes):
        for child in node.split.children if node.split else ():
            if true[child].any():
                prior = sampled * shares[index] + (1 - sampled) * shares[child]
                pooled = true[child] + _PRIOR_ROWS / sampled * prior
                shares[child] = pooled / pooled.sum()
    return np.asarray(shares)
