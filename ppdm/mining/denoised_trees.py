"""CART and C4.5 grown on plausible true rows, and then held to the released rows that exist."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ppdm.common.data.table import Codes, Column, Floats, Positions, Table
from ppdm.common.model.rules import DENOISED
from ppdm.common.model.tree import Node, Split, Tree
from ppdm.mining.classifiers.base import FittedModel
from ppdm.mining.denoising import plausible_rows
from ppdm.mining.examples import Examples
from ppdm.mining.trees.study import grow_study_tree

_DRAWN_ROWS = 12_000
_DRAWN_CELLS = 2_100_000
_MAX_ROWS = 10_000
_MIN_COPIES, _MAX_COPIES = 3, 30
_MAX_COLUMNS = 200
_FAINTEST_NOISE = 0.05
_KEPT_AS_RELEASED = 0.3
"""The tree also scores released rows, so some of the copies that it learns from stay noisy."""
_LEAF_MARGIN = 1.5
"""Pruning takes copies for people. Larger leaves make up for that."""


def fit_denoised(name: str, examples: Examples) -> FittedModel | None:
    """The model, or None where it is to be fitted in the usual way.

    Each row needs several draws, so a large table is left as it is.
    """
    features, label = examples.features, examples.label
    noise = {n: s for n, s in examples.noise.items() if n in features and s >= _FAINTEST_NOISE}
    if name not in ("cart", "c45") or not 0 < len(noise) <= _MAX_COLUMNS:
        return None
    affordable = _DRAWN_CELLS // (examples.rows * len(features))
    if examples.rows > _MAX_ROWS or affordable < _MIN_COPIES or examples.nothing_to_learn():
        return None
    copies = min(max(_DRAWN_ROWS // examples.rows, _MIN_COPIES), _MAX_COPIES, affordable)
    drawn = _with_released(plausible_rows(features, label, noise, copies), features)
    drawn_label = label.take(np.tile(np.arange(examples.rows), copies))
    grown = grow_study_tree(
        "cart" if name == "cart" else "c45",
        drawn,
        drawn_label,
        min_leaf=round(examples.min_leaf * copies * _LEAF_MARGIN),
        class_weights=examples.class_weights / copies,
    )
    tree = _Recount(grown, examples, drawn, drawn_label.codes).tree()
    return FittedModel(lambda table, spread: tree.probabilities(table), tree, DENOISED)


def _with_released(drawn: Table, released: Table) -> Table:
    rows = np.arange(round(_KEPT_AS_RELEASED * drawn.rows)) % released.rows
    mixed: dict[str, Column] = {}
    for name, numbers in released.numbers.items():
        rest = drawn.numbers[name].values[len(rows) :]
        mixed[name] = numbers.with_values(np.append(numbers.values[rows], rest))
    for name, categories in released.categories.items():
        codes = drawn.categories[name].codes[len(rows) :]
        mixed[name] = categories.with_codes(np.append(categories.codes[rows], codes))
    return drawn.updated(mixed)


@dataclass(frozen=True)
class _Recount:
    """Rebuilds a tree so that every branch holds `min_leaf` released rows, and counts those."""

    grown: Tree
    examples: Examples
    drawn: Table
    drawn_classes: Codes
    used: dict[int, int] = field(default_factory=dict)
    """The new place of each feature that a split still uses."""

    def tree(self) -> Tree:
        pending = [(0, np.arange(self.examples.rows), np.arange(self.drawn.rows))]
        nodes = []
        for index, people, draws in pending:  # It grows as branches are found.
            split = self._supported(index, people)
            if split is not None:
                real = self._branches(split, self.examples.features, people)
                plausible = self._branches(split, self.drawn, draws)
                first = len(pending)
                pending += [
                    (child, people[real == i], draws[plausible == i])
                    for i, child in enumerate(split.children)
                ]
                split = split.replace(
                    feature=self.used.setdefault(split.feature, len(self.used)),
                    children=tuple(range(first, len(pending))),
                    percentile=self._percentile(split),
                )
            nodes.append(
                Node(people=len(people), weights=self._weights(people, draws), split=split)
            )
        features = tuple(self.grown.features[index] for index in self.used)
        return self.grown.replace(features=features, nodes=tuple(nodes))

    def _supported(self, index: int, people: Positions) -> Split | None:
        """This node's split without its thin branches, or else its fullest branch's split."""
        while (split := self.grown.nodes[index].split) is not None:
            taken = self._branches(split, self.examples.features, people)
            counts = np.bincount(taken, minlength=len(split.children))
            if np.count_nonzero(counts >= self.examples.min_leaf) > 1:
                return _folded(split, counts, self.examples.min_leaf)
            index = split.children[counts.argmax()]
        return None

    def _branches(self, split: Split, table: Table, rows: Positions) -> Positions:
        feature = self.grown.features[split.feature]
        return split.branches(feature, feature.cells(table[feature.name].take(rows)))

    def _percentile(self, split: Split) -> float | None:
        if split.threshold is None:
            return None
        values = self.examples.features.numbers[self.grown.features[split.feature].name].values
        return float(100 * np.mean(values[~np.isnan(values)] <= split.threshold))

    def _weights(self, people: Positions, draws: Positions) -> tuple[float, ...]:
        """The released rows, dealt among the classes as the plausible ones are."""
        class_weights: Floats = self.examples.class_weights
        classes = self.drawn_classes[draws] if len(draws) else self.examples.label.codes[people]
        counts = np.bincount(classes, minlength=len(class_weights))
        return tuple((counts / counts.sum() * len(people) * class_weights).tolist())


def _folded(split: Split, counts: Positions, min_leaf: int) -> Split:
    """Only a split on categories has branches to spare. Thin ones join the fullest."""
    kept = np.flatnonzero(counts >= min_leaf)
    if len(kept) == len(counts):
        return split
    places = np.full(len(counts), counts[kept].argmax())
    places[kept] = np.arange(len(kept))
    groups: list[list[int]] = [[] for _ in kept]
    for place, codes in zip(places, split.groups, strict=True):
        groups[place] += codes
    return split.replace(
        children=tuple(split.children[branch] for branch in kept),
        groups=tuple(tuple(sorted(codes)) for codes in groups),
        other=int(places[split.other]),
        missing=int(places[split.missing]),
    )
