"""CART and C4.5 grown on posterior samples, and then held to the released rows that exist."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

import numpy as np

from ppdm.common.data.table import Categories, Codes, Floats, Numbers, Positions, Table
from ppdm.common.model.rules import DENOISED
from ppdm.common.model.tree import Cells, Node, Split, Tree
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


class _Recount:
    """Rebuilds a tree so that every branch holds `min_leaf` released rows, and counts those."""

    def __init__(self, grown: Tree, examples: Examples, drawn: Table, drawn_classes: Codes) -> None:
        self.grown, self.examples, self.drawn_classes = grown, examples, drawn_classes
        self.released, self.drawn = (
            [feature.cells(table[feature.name]) for feature in grown.features]
            for table in (examples.features, drawn)
        )

    def tree(self) -> Tree:
        pending = deque([(0, np.arange(self.examples.rows), np.arange(len(self.drawn_classes)))])
        nodes: list[Node] = []
        splits: dict[int, Split] = {}
        while pending:
            index, people, draws = pending.popleft()
            if found := self._supported(index, people):
                split, real = found
                sampled = self._divided(split, self.drawn, draws)
                first = len(nodes) + 1 + len(pending)
                pending += zip(split.children, real, sampled, strict=True)
                children = tuple(range(first, first + len(real)))
                splits[len(nodes)] = split.model_copy(update={"children": children})
            nodes.append(Node(people=len(people), weights=self._weights(people, draws)))
        used = list(dict.fromkeys(split.feature for split in splits.values()))
        for place, feature in enumerate(used):
            column = self.examples.features[self.grown.features[feature].name]
            rising = column.ordered() if isinstance(column, Numbers) else np.zeros(0)
            for index, split in splits.items():
                if split.feature == feature:
                    split = split.replace(feature=place, percentile=_percentile(split, rising))
                    nodes[index] = nodes[index].replace(split=split)
        features = tuple(self.grown.features[index] for index in used)
        return self.grown.replace(features=features, nodes=tuple(nodes))

    def _supported(self, index: int, people: Positions) -> tuple[Split, list[Positions]] | None:
        """This node's split without its thin branches, or else its fullest branch's split."""
        while (split := self.grown.nodes[index].split) is not None:
            parts = self._divided(split, self.released, people)
            counts = np.array([len(part) for part in parts])
            if counts.min() >= self.examples.min_leaf:
                return split, parts
            if np.count_nonzero(counts >= self.examples.min_leaf) > 1:
                split = _folded(split, counts, self.examples.min_leaf)
                return split, self._divided(split, self.released, people)
            index = split.children[counts.argmax()]
        return None

    def _divided(self, split: Split, cells: list[Cells], rows: Positions) -> list[Positions]:
        return split.divided(self.grown.features[split.feature], cells[split.feature], rows)

    def _weights(self, people: Positions, draws: Positions) -> tuple[float, ...]:
        """The released rows, dealt among the classes as the samples are."""
        class_weights: Floats = self.examples.class_weights
        classes = (
            self.drawn_classes.take(draws) if len(draws) else self.examples.label.codes[people]
        )
        counts = np.bincount(classes, minlength=len(class_weights))
        return tuple((counts / counts.sum() * len(people) * class_weights).tolist())


def _percentile(split: Split, rising: Floats) -> float | None:
    if split.threshold is None:
        return None
    return float(100 * (np.searchsorted(rising, split.threshold, "right") / len(rising)))


def _folded(split: Split, counts: Positions, min_leaf: int) -> Split:
    """Only a split on categories has branches to spare. Thin ones join the fullest."""
    kept = np.flatnonzero(counts >= min_leaf)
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
