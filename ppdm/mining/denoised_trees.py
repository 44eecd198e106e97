"""CART and C4.5 grown on posterior samples, and then held to the released rows that exist."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ppdm.common.data.table import Categories, Codes, Floats, Positions, Table
from ppdm.common.model.rules import DENOISED
from ppdm.common.model.tree import Node, Split, Tree
from ppdm.mining.classifiers.base import FittedModel
from ppdm.mining.denoising import posterior_samples, strength_of
from ppdm.mining.examples import Examples
from ppdm.mining.trees.study import grow_study_tree

_SAMPLED_ROWS = 12_000
_MIN_COPIES, _MAX_COPIES = 2, 30
_MAX_CELLS = 10_000_000
_MAX_COLUMNS = 300
_MIN_STRENGTH = 0.05
_SHARE_OF_PART, _COPIES_OF_PART, _MAX_PART = 2 / 3, 12, 3000
_TREES = ("cart", "c45")


@dataclass(frozen=True, eq=False)
class Denoised:
    """Posterior samples of the training rows, copy after copy."""

    examples: Examples
    features: Table
    label: Categories

    def fit(self, name: str) -> FittedModel:
        tree = self._tree(name, self.features, self.label, self._copies)
        return FittedModel(lambda table, _: tree.probabilities(table), tree, DENOISED)

    def alternatives(self, name: str, count: int) -> list[Tree]:
        """Trees grown on random parts of the people. On many people they would hardly differ."""
        people, rng, trees = self.examples.rows, np.random.default_rng(0), []
        size, copies = int(people * _SHARE_OF_PART), min(self._copies, _COPIES_OF_PART)
        for _ in range(count if 2 * self.examples.min_leaf <= size <= _MAX_PART else 0):
            part = np.sort(rng.choice(people, size, replace=False))
            rows = (np.arange(copies)[:, None] * people + part).ravel()
            trees.append(self._tree(name, self.features.take(rows), self.label.take(rows), copies))
        return trees

    @property
    def _copies(self) -> int:
        return self.features.rows // self.examples.rows

    def _tree(self, name: str, features: Table, label: Categories, copies: int) -> Tree:
        grown = grow_study_tree(
            "cart" if name == "cart" else "c45",
            features,
            label,
            min_leaf=self.examples.min_leaf * copies,
            class_weights=self.examples.class_weights,
            copies=copies,
        )
        return _Recount(grown, self.examples, self.features, self.label.codes).tree()


def is_denoised(classifier: str) -> bool:
    return classifier in _TREES


def denoised(examples: Examples, released: Table) -> Denoised | None:
    """None where there is no known noise, or the table is too large to sample.

    `released` may have more columns than were selected, which help to tell the noise in those.
    """
    noise = {n: own for n, own in examples.noise.items() if strength_of(own) >= _MIN_STRENGTH}
    if noise.keys().isdisjoint(examples.features) or examples.nothing_to_learn():
        return None
    wanted = min(max(_SAMPLED_ROWS // examples.rows, _MIN_COPIES), _MAX_COPIES)
    if len(released) > min(_MAX_COLUMNS, _MAX_CELLS // (examples.rows * wanted)):
        released = examples.features
    copies = min(wanted, _MAX_CELLS // (examples.rows * len(released)))
    if not copies or len(released) > _MAX_COLUMNS:
        return None
    samples = posterior_samples(released, examples.label, noise, copies).select(examples.features)
    label = examples.label.take(np.tile(np.arange(examples.rows), copies))
    return Denoised(examples, samples, label)


@dataclass(frozen=True)
class _Recount:
    """Rebuilds a tree so that every branch holds `min_leaf` released rows, and counts those."""

    grown: Tree
    examples: Examples
    drawn: Table
    drawn_classes: Codes
    used: dict[int, int] = field(default_factory=dict)
    """The new place of each feature that a split still uses."""
    rising: dict[int, Floats] = field(default_factory=dict)
    """Each feature's known values in order, once a split has asked."""

    def tree(self) -> Tree:
        pending = [(0, np.arange(self.examples.rows), np.arange(self.drawn.rows))]
        nodes = []
        for index, people, draws in pending:  # It grows as branches are found.
            split = self._supported(index, people)
            if split is not None:
                real = self._branches(split, self.examples.features, people)
                sampled = self._branches(split, self.drawn, draws)
                first = len(pending)
                pending += [
                    (child, people[real == i], draws[sampled == i])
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
        if split.feature not in self.rising:
            column = self.examples.features.numbers[self.grown.features[split.feature].name]
            self.rising[split.feature] = np.sort(column.values[~column.missing])
        values = self.rising[split.feature]
        return float(100 * (np.searchsorted(values, split.threshold, "right") / len(values)))

    def _weights(self, people: Positions, draws: Positions) -> tuple[float, ...]:
        """The released rows, dealt among the classes as the samples are."""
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
