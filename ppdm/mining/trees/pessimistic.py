"""C4.5's pruning (Quinlan, "C4.5: Programs for Machine Learning", chapter 4).

A leaf's errors are estimated by the upper end of a confidence interval. From the leaves up, each
subtree stays, becomes a leaf, or gives way to its largest branch, whichever promises fewest.
"""

from __future__ import annotations

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ppdm.common.basics.kernels import kernel
from ppdm.common.data.table import Codes, Flags, Floats, Positions
from ppdm.mining.trees.entries import TrainingRows, cells_of
from ppdm.mining.trees.fitted import LISTED, GrownTree, branch_of, look_up
from ppdm.mining.trees.growth import SHARED, SLACK, Records

_MEMBER = np.dtype([("row", "i4"), ("label", "i4"), ("weight", "f8")])
_FAVOUR = 0.1 + SLACK
"""The smaller tree wins unless it is worse by this many errors."""
_NO_ROOM = -1


def collapse(tree: GrownTree) -> GrownTree:
    """Drop the subtrees that do not lower the training error."""
    as_leaf = tree.counts.sum(axis=1) - tree.counts.max(axis=1)
    errors = as_leaf.copy()
    for internal in tree.internal_nodes_upward():
        errors[internal] = tree.over_children(internal, errors)
    return tree.cut_at(errors >= as_leaf - 1e-3)


def prune(
    tree: GrownTree,
    sample: TrainingRows,
    confidence: float,
    *,
    raising: bool = True,
    spared: Flags | None = None,
) -> GrownTree:
    """The nodes in `spared` keep their splits, whatever their errors."""
    if len(tree.nodes) == 1:
        return tree
    spared = np.zeros(len(tree.nodes), bool) if spared is None else spared.copy()
    pruner = _Pruner(tree, sample, confidence, raising, spared)
    pruner.run()
    pruned = pruner.tree
    pruned.nodes["column"] = tree.columns[pruned.nodes["column"].clip(max=len(tree.columns) - 1)]
    return pruned.cut_at(pruned.is_leaf)


class _Routes(NamedTuple):
    """All that it takes to send rows down the tree and judge the leaves."""

    nodes: Records
    listing: Codes
    cells: Floats
    confidence: float
    z: float
    branches: Codes
    """Working space, like the three below. This one is by member, and those are by node."""
    ends: Positions
    counts: Floats
    weights: Floats


class _Pruner:
    def __init__(
        self, tree: GrownTree, sample: TrainingRows, confidence: float, raising: bool, spared: Flags
    ) -> None:
        self.tree = tree.on_used_columns()._replace(counts=tree.counts.copy())
        self.sample, self.raising, size = sample, raising, len(tree.nodes)
        self.spared = spared
        self.routes = _Routes(
            self.tree.nodes,
            tree.listing,
            cells_of([sample.columns[index] for index in tree.columns], sample.rows),
            float(confidence),
            NormalDist().inv_cdf(1 - confidence),
            np.empty(sample.rows, np.int32),
            np.empty(size, np.intp),
            np.empty_like(tree.counts),
            np.empty(size),
        )
        internal = tree.nodes[~tree.is_leaf]
        self.shares_rows = bool(
            ((internal["missing"] == SHARED) & sample.has_missing[internal["column"]]).any()
            or ((internal["other"] == SHARED) & (internal["codes"] >= 0)).any()
        )
        self.room = np.empty(2 * sample.rows, _MEMBER)
        self.pending = np.empty((size, 3), np.intp)
        self.errors = np.zeros(size)

    def run(self) -> None:
        members = np.empty(self.sample.rows, _MEMBER)
        members["row"], members["label"] = np.arange(len(members)), self.sample.labels
        members["weight"] = self.sample.weights()
        # A node is on the stack twice: to be divided, and after its children to be judged.
        stack = [(0, members, False)]
        while stack:
            node, members, divided = stack.pop()
            if not divided and self.tree.nodes[node]["width"]:
                stack.append((node, members, True))
                stack += self._divide(node, members)
            elif self._judge(node, members):
                stack.append((node, members, False))

    def _divide(self, node: int, members: Records) -> list[tuple[int, Records, bool]]:
        while (size := _divide(self.routes, node, members, self.room)) == _NO_ROOM:
            self.room = np.empty(2 * len(self.room), _MEMBER)
        if self.shares_rows:
            members = self.room[:size].copy()
        else:
            members[:] = self.room[:size]
        children = self._children(node)
        ends = self.routes.ends[children].tolist()
        self.tree.counts[children] = self.routes.counts[children]
        self.tree.nodes["rows"][children] = np.diff(ends, prepend=0)
        return [
            (children.start + branch, members[start:end], False)
            for branch, (start, end) in enumerate(zip([0, *ends], ends, strict=False))
        ]

    def _judge(self, node: int, members: Records) -> bool:
        """Settle a node whose children are settled. True if a branch was raised into its place."""
        nodes, counts, routes = self.tree.nodes, self.tree.counts, self.routes
        as_leaf = self.errors[node] = _estimate(counts[node], routes.confidence, routes.z)
        if not nodes[node]["width"]:
            return False
        children = self._children(node)
        as_tree = self.errors[children].sum()
        if self.spared[node]:
            self.errors[node] = as_tree
            return False
        weights = counts[children].sum(axis=1)
        largest = children.start + int(np.flatnonzero(weights >= weights.max() - SLACK)[-1])
        raised = math.inf
        if self.raising and nodes[largest]["width"]:
            raised = self._errors_if_raised(children, largest, members)
        if as_leaf <= min(as_tree, raised) + _FAVOUR:
            nodes[node]["width"] = 0
        elif raised <= as_tree + _FAVOUR:
            nodes[node], self.spared[node] = nodes[largest], self.spared[largest]
            nodes[node]["rows"] = len(members)
            return True
        else:
            self.errors[node] = as_tree
        return False

    def _errors_if_raised(self, children: slice, largest: int, members: Records) -> float:
        held, errors = self.tree.counts[:0], 0.0
        if not self.shares_rows:
            # The branch's own rows stay where they are, so only its siblings' need sending down.
            rows = self.tree.nodes["rows"]
            start = rows[children.start : largest].sum()
            members = np.concatenate([members[:start], members[start + rows[largest] :]])
            held, errors = self.tree.counts, self.errors[largest]
        while True:
            self.room[: len(members)] = members
            added = _pour(self.routes, largest, len(members), self.room, held, self.pending)
            if not math.isnan(added):
                return errors + added
            self.room = np.empty(2 * len(self.room), _MEMBER)

    def _children(self, node: int) -> slice:
        first = int(self.tree.nodes[node]["first_child"])
        return slice(first, first + int(self.tree.nodes[node]["width"]))


@kernel
def _estimate(counts: Floats, confidence: float, z: float) -> float:
    """The errors to expect of a leaf with these class weights."""
    weight = most = 0.0
    for count in counts:
        weight += count
        most = max(most, count)
    if weight < SLACK:
        return 0.0
    errors = weight - most
    at_least_one = max(errors, 1.0)
    added = max(weight - at_least_one, 0.0)
    if at_least_one + 0.5 < weight:
        rate, pull = (at_least_one + 0.5) / weight, z * z / weight
        margin = z * math.sqrt((rate - rate * rate + pull / 4) / weight)
        added = (rate + pull / 2 + margin) / (1 + pull) * weight - at_least_one
    if errors < 1.0:
        # The normal approximation fails here, so interpolate from the exact bound for no errors.
        for_none = weight * (1 - math.exp(math.log(confidence) / weight))
        added = for_none + errors * (added - for_none)
    return errors + added


@kernel
def _divide(routes: _Routes, at: int, members: Records, out: Records) -> int:
    """Write the members of each child in turn, and set its `ends` and `counts`. Gives the size."""
    node, ends, counts, weights = routes.nodes[at], routes.ends, routes.counts, routes.weights
    first, last = node["first_child"], node["first_child"] + node["width"]
    cells, branches, listing = routes.cells[node["column"]], routes.branches, routes.listing
    for child in range(first, last):
        ends[child], weights[child] = 0, 0.0
        for label in range(counts.shape[1]):
            counts[child, label] = 0.0
    shared, known = 0, 0.0
    for index in range(len(members)):
        cell = cells[members[index]["row"]]
        branch = branch_of(node, cell)
        if branch == LISTED:
            branch = look_up(node, listing, cell)
        branches[index] = branch
        if branch == SHARED:
            shared += 1
        else:
            ends[first + branch] += 1
            weights[first + branch] += members[index]["weight"]
            known += members[index]["weight"]
    size = 0
    for child in range(first, last):
        weights[child] = weights[child] / known if known > 0.0 else 1.0 / (last - first)
        ends[child], size = size, size + ends[child] + (shared if weights[child] > 0.0 else 0)
    if size > len(out):
        return _NO_ROOM
    for index in range(len(members)):
        member, branch = members[index], branches[index]
        for child in range(
            first + max(branch, 0), last if branch == SHARED else first + branch + 1
        ):
            weight = member["weight"] * (weights[child] if branch == SHARED else 1.0)
            if branch != SHARED or weights[child] > 0.0:
                placed = out[ends[child]]
                placed["row"], placed["label"] = member["row"], member["label"]
                placed["weight"] = weight
                counts[child, member["label"]] += weight
                ends[child] += 1
    return size


@kernel
def _pour(
    routes: _Routes, top: int, size: int, room: Records, held: Floats, pending: Positions
) -> float:
    """The errors that the first members in `room` add to a subtree, or NaN if it is too small.

    `held` is what the leaves hold already, or empty to start them from nothing.
    """
    added, waiting = 0.0, 1
    pending[0, 0], pending[0, 1], pending[0, 2] = top, 0, size
    while waiting:
        waiting -= 1
        at, start, stop = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2]
        # The stack's top is the last stretch in use, so its children can take its place.
        size = _divide(routes, at, room[start:stop], room[stop:])
        if size == _NO_ROOM:
            return np.nan
        for index in range(size):
            room[start + index] = room[stop + index]
        first, begin = routes.nodes[at]["first_child"], start
        for child in range(first, first + routes.nodes[at]["width"]):
            end, counts = start + routes.ends[child], routes.counts[child]
            if end > begin and routes.nodes[child]["width"]:
                pending[waiting, 0], pending[waiting, 1], pending[waiting, 2] = child, begin, end
                waiting += 1
            elif end > begin:
                if len(held):
                    added -= _estimate(held[child], routes.confidence, routes.z)
                    for label in range(len(counts)):
                        counts[label] += held[child, label]
                added += _estimate(counts, routes.confidence, routes.z)
            begin = end
    return added
