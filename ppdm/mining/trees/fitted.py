"""A tree as flat arrays: what the grower makes, the pruners cut and the estimators keep."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppdm.common.basics.kernels import kernel, kernel_part
from ppdm.common.data.table import Codes, Flags, Floats, Positions, Table
from ppdm.mining.trees.entries import cells_of, in_parallel
from ppdm.mining.trees.growth import SHARED, Record, Records

NUMBER = -1
BY_CODE = -2
"""In place of a count of listed codes: each category goes down the branch of its own code."""
LISTED = -3

NODE = np.dtype(
    [
        ("threshold", "f8"),  # Infinite in a split of the known numbers from the missing values.
        ("column", "i4"),
        ("first_child", "i4"),
        ("width", "i4"),  # 0 for a leaf.
        ("missing", "i4"),
        ("other", "i4"),
        ("first_code", "i4"),
        ("codes", "i4"),
        ("rows", "i4"),
        ("choices", "i4"),  # As in CANDIDATE.
    ]
)
_ROWS_AT_ONCE = 50_000


class GrownTree(NamedTuple):
    """Node 0 is the root. Siblings are neighbours, and come after their parent."""

    nodes: Records
    counts: Floats
    """By node and class."""
    listing: Codes
    """Lines of category code and branch, each split's in rising order."""

    @property
    def is_leaf(self) -> Flags:
        return np.asarray(self.nodes["width"] == 0)

    @property
    def columns(self) -> Positions:
        """Those that some split uses."""
        return np.unique(self.nodes["column"][~self.is_leaf]).astype(np.intp)

    def cuts_by_column(self) -> list[tuple[int, Positions]]:
        """Each column with the nodes that have a threshold on it."""
        nodes = self.nodes
        is_cut = ~self.is_leaf & (nodes["codes"] == NUMBER) & np.isfinite(nodes["threshold"])
        cuts = np.flatnonzero(is_cut)
        columns = nodes["column"][cuts]
        return [(int(column), cuts[columns == column]) for column in np.unique(columns)]

    def children(self, parents: Positions) -> Positions:
        widths = self.nodes["width"][parents]
        shifts = self.nodes["first_child"][parents] - (np.cumsum(widths) - widths)
        return np.asarray(np.repeat(shifts, widths) + np.arange(widths.sum()), np.intp)

    def generations(self) -> list[Positions]:
        """The nodes at each depth."""
        found = [np.zeros(1, np.intp)]
        while len(below := self.children(found[-1])):
            found.append(below)
        return found

    def over_children(self, parents: Positions, values: Floats) -> Floats:
        """The sum of `values` over each parent's children. No parent may be a leaf."""
        widths = self.nodes["width"][parents]
        return np.add.reduceat(values[self.children(parents)], np.cumsum(widths) - widths)

    def internal_nodes_upward(self) -> list[Positions]:
        """The nodes that split, by depth from the deepest."""
        is_leaf = self.is_leaf
        return [nodes[~is_leaf[nodes]] for nodes in reversed(self.generations()[:-1])]

    def cut_at(self, leaves: Flags) -> GrownTree:
        """The tree in which these nodes are leaves, without what is then out of reach."""
        nodes = self.nodes.copy()
        nodes["width"][leaves] = 0
        kept = np.concatenate(self._replace(nodes=nodes).generations())
        nodes = nodes[kept]
        nodes["first_child"] = 1 + np.cumsum(nodes["width"]) - nodes["width"]
        return GrownTree(nodes, self.counts[kept], self.listing)

    def shares(self) -> Floats:
        """Each node's share of each class. An empty branch takes its parent's."""
        counts, every = self.counts, np.arange(len(self.nodes))
        source = every.copy()
        source[self.children(every)] = np.repeat(every, self.nodes["width"])
        source = np.where(counts.any(axis=1), every, source)
        return np.asarray(counts[source] / counts[source].sum(axis=1, keepdims=True))

    def on_used_columns(self) -> GrownTree:
        """The same tree, for a table that has only `self.columns`."""
        nodes = self.nodes.copy()
        nodes["column"] = np.searchsorted(self.columns, nodes["column"])
        return self._replace(nodes=nodes)

    def at_leaves(self, features: Table, values: Floats, roots: Positions | None = None) -> Floats:
        """For each row, the line of `values` at its leaf, or their mean if it is shared out.

        In a forest, `roots` says which tree each row goes down.
        """
        tops = np.zeros(features.rows, np.intp) if roots is None else roots
        every = list(features.values())
        columns, tree = [every[index] for index in self.columns], self.on_used_columns()
        weights, out = self.counts.sum(axis=1), np.zeros((features.rows, values.shape[1]))
        # A loaded model may be read-only, which would compile the kernel a second time.
        listing, values = self.listing.copy(), np.array(values, np.float64)

        def fill(starts: Positions) -> None:
            pending, parts = np.empty(len(weights), np.intp), np.empty(len(weights))
            for start in starts:
                rows = slice(start, start + _ROWS_AT_ONCE)
                cells = cells_of([column.take(rows) for column in columns], len(out[rows]))
                _walk(
                    tree.nodes,
                    listing,
                    weights,
                    values,
                    cells,
                    tops[rows],
                    out[rows],
                    pending,
                    parts,
                )

        in_parallel(fill, np.arange(0, features.rows, _ROWS_AT_ONCE), _ROWS_AT_ONCE)
        return out

    def probabilities(self, features: Table) -> Floats:
        return self.at_leaves(features, self.shares())


@kernel_part
def branch_of(node: Record, cell: float) -> int:
    """LISTED where `look_up` has to tell. An unseen category has a code past the last."""
    branch: int = LISTED
    if cell != cell:
        branch = node["missing"]
    elif node["codes"] == NUMBER:
        branch = cell > node["threshold"]
    elif node["codes"] == BY_CODE:
        branch = int(cell) if cell < node["width"] else node["other"]
    return branch


@kernel_part
def look_up(node: Record, listing: Codes, code: float) -> int:
    low = node["first_code"]
    high = end = low + node["codes"]
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if listing[middle, 0] < code else (low, middle)
    branch: int = listing[low, 1] if low < end and listing[low, 0] == code else node["other"]
    return branch


@kernel
def _walk(
    nodes: Records,
    listing: Codes,
    weights: Floats,
    values: Floats,
    cells: Floats,
    roots: Positions,
    out: Floats,
    pending: Positions,
    parts: Floats,
) -> None:
    for row in range(len(out)):
        pending[0], parts[0], waiting = roots[row], 1.0, 1
        while waiting:
            waiting -= 1
            at, part = pending[waiting], parts[waiting]
            while nodes[at]["width"]:
                cell = cells[nodes[at]["column"], row]
                branch = branch_of(nodes[at], cell)
                if branch == LISTED:
                    branch = look_up(nodes[at], listing, cell)
                if branch == SHARED:
                    break
                at = nodes[at]["first_child"] + branch
            first = nodes[at]["first_child"]
            for child in range(first, first + nodes[at]["width"]):
                if weights[child] > 0.0:
                    pending[waiting], parts[waiting] = child, part * weights[child] / weights[at]
                    waiting += 1
            for index in range(0 if nodes[at]["width"] else values.shape[1]):
                out[row, index] += part * values[at, index]
