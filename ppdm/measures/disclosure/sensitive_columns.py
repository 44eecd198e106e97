"""Disclosure: what a released row gives away about a sensitive column.

A cross-validated classifier learns each of the column's values from all that is released, and flags
as many people as hold the value. Disclosure is the highest (precision − share) / (1 − share).
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import MISSING, Column, Flags, Floats, Numbers, Positions, Table
from ppdm.common.model.metrics import ColumnRisk
from ppdm.measures.disclosure.classifiers import Classifier, Feature, Forest, Logistic, explained
from ppdm.measures.disclosure.inference import inference_gain
from ppdm.measures.disclosure.sensitive_values import (
    SensitiveValues,
    above_chance,
    chance_margin,
    stratified_sample,
)

_FOLDS = 3
_MAX_VALUES = 24
_MAX_COLUMNS = 32
"""The forest and the logistic model get so many: those that tell the most on their own."""
_LEARNING_ROWS, _LEARNING_PER_CLASS = 2500, 100
_MIN_SCORED_ROWS, _MAX_SCORED_ROWS, _SCORED_PER_CLASS = 6000, 100_000, 500
_MAX_CELLS = 20_000_000
_PROBED = 40


class Tell(NamedTuple):
    """A part of the release that may give a value away: a column's values, or its missing cells."""

    column: str
    missing: bool


class _Fold(NamedTuple):
    test: Positions
    columns: list[str]
    classifiers: tuple[Classifier, ...]
    prior: Floats
    """How many people each row that they learned from stands for, by class."""


class Disclosure:
    """Of one sensitive column. The arrays have an entry for each of its values that is measured."""

    def __init__(self, dataset: Dataset, undisguised: Table, name: str) -> None:
        """Row i of the dataset and of `undisguised` is one person. The label leaves as it is."""
        self.column, self._label_name = name, None if dataset.label is None else dataset.label_name
        released = dataset.labelled(undisguised)
        original = {**dataset.labelled(), **dataset.withheld_sensitive}[name]
        values = SensitiveValues.of(original, released.get(name, _emptied(original)))
        if len(values) > _MAX_VALUES:
            values = values.only(_most_exposed(values, released))
        self._values = values
        holders = values.holders()
        rarest = np.minimum(holders, dataset.rows - holders).min(initial=dataset.rows)
        # Enough others that few of them stand for all who might be mistaken for the rarest value.
        wanted = min(100 * dataset.rows // rarest, _MAX_SCORED_ROWS, _MAX_CELLS // len(released))
        rows, self._weights = stratified_sample(
            values.true, max(wanted, _MIN_SCORED_ROWS), _SCORED_PER_CLASS
        )
        self._classes, self._membership = values.true[rows], values.membership()
        self._holds = self._membership[self._classes]
        self._features = {name: Feature.of(column.take(rows)) for name, column in released.items()}
        # The sample comes class by class, so each fold gets its share of every value.
        self._fold = np.arange(len(rows)) % _FOLDS

    @property
    def highest(self) -> float | None:
        """None where the column has no value that sets people apart."""
        return float(self.by_value.max()) if len(self._values) else None

    @cached_property
    def by_value(self) -> Floats:
        if not len(self._values) or self.by_one_column.min() == 1:
            return self.by_one_column
        forest, logistic = scores = np.zeros((2, *self._holds.shape))
        for fitted in self._fitted:
            scores[:, fitted.test] = self._scores(
                fitted, dict.fromkeys(fitted.columns, fitted.test)
            )
        found = map(self._flagged, (forest, logistic, forest + logistic))
        return np.asarray(np.max([self.by_one_column, *found], axis=0))

    @cached_property
    def by_one_column(self) -> Floats:
        """The part of `by_value` that is quick to find."""
        if not len(self._values):
            return np.zeros(0)
        scores, features = np.zeros(self._holds.shape), list(self._features.values())
        for learn, test in self._folds():
            best = self._explained(learn).argmax(axis=0)
            for place in np.unique(best):
                values = np.flatnonzero(best == place)
                scores[np.ix_(test, values)] = self._rates(features[place], learn, test)[:, values]
        found = [self._values.read_off(), self.by_label, self._flagged(scores)]
        return np.asarray(np.max(found, axis=0))

    @cached_property
    def by_label(self) -> Floats:
        """What the label alone gives away, which no noise can lower."""
        if self._label_name is None or not len(self._values):
            return np.zeros(len(self._values))
        if self._label_name == self.column:
            return np.ones(len(self._values))
        scores = np.zeros(self._holds.shape)
        for learn, test in self._folds():
            scores[test] = self._rates(self._features[self._label_name], learn, test)
        return self._flagged(scores)

    def margins(self, limit: float) -> Floats:
        holders = self._holds.sum(axis=0)
        return chance_margin(limit, holders * (1 - holders / len(self._holds)))

    @cached_property
    def tells(self) -> dict[Tell, Floats]:
        """How much of each value every part of the release explains on its own, from 0 to 1."""
        everyone, found = np.arange(len(self._classes)), {}
        for name, feature in self._features.items():
            if name != self._label_name:
                table = feature.table(everyone, self._classes)
                by_missing = self._explained_by(np.stack([table[0], table[1:].sum(axis=0)]))
                found[Tell(name, missing=True)] = by_missing
                found[Tell(name, missing=False)] = self._explained_by(table) - by_missing
        return found

    @cached_property
    def relied_on(self) -> dict[Tell, Floats]:
        """How far the holders' scores fall where a column has other people's cells.

        This also finds the columns that tell only together.
        """
        drops: dict[str, list[Floats]] = defaultdict(list)
        rng = np.random.default_rng(0)
        chances = self._weights / self._weights.sum()
        for fitted in self._fitted:
            rows = fitted.test[stratified_sample(self._classes[fitted.test], 0, _PROBED)[0]]
            donors = rng.choice(len(chances), len(rows), p=chances)
            # One copy of the rows as they are, then one for each column that is replaced.
            copies = [None, *fitted.columns]
            cells = {
                name: np.concatenate([donors if name == copy else rows for copy in copies])
                for name in fitted.columns
            }
            scores = self._scores(fitted, cells).sum(axis=0).reshape(len(copies), len(rows), -1)
            for name, replaced in zip(fitted.columns, scores[1:], strict=True):
                drops[name].append((scores[0] - replaced) * self._holds[rows])
        found: dict[Tell, Floats] = {}
        for name in (name for name in drops if name != self._label_name):
            drop = np.concatenate(drops[name])
            # Less two standard errors, or a column that the forest overfits would take blame.
            fall = drop.sum(axis=0) - 2 * np.sqrt(len(drop)) * drop.std(axis=0)
            values, missing = Tell(name, missing=False), Tell(name, missing=True)
            # A column's missing cells take the blame where they tell more than its values do.
            by_missing = self.tells[missing] > np.maximum(self.tells[values], 0.0)
            found |= {values: fall * ~by_missing, missing: fall * by_missing}
        return found

    @cached_property
    def _fitted(self) -> list[_Fold]:
        fitted, names = [], list(self._features)
        for learn, test in self._folds():
            telling = np.argsort(-self._explained(learn).max(axis=1), kind="stable")
            columns = [names[place] for place in telling[:_MAX_COLUMNS]]
            some, weights = stratified_sample(
                self._classes[learn], _LEARNING_ROWS, _LEARNING_PER_CLASS
            )
            rows, prior = learn[some], np.ones(len(self._membership))
            prior[self._classes[rows]] = weights * self._weights[rows]
            features = [self._features[name].take(rows) for name in columns]
            classifiers = (
                kind(features, self._classes[rows], len(prior)) for kind in (Forest, Logistic)
            )
            fitted.append(_Fold(test, columns, tuple(classifiers), prior))
        return fitted

    def _scores(self, fitted: _Fold, rows: Mapping[str, Positions]) -> Floats:
        """By classifier, row and value, where each column's cells come from these rows."""
        features = [self._features[name].take(rows[name]) for name in fitted.columns]
        shares = np.array([each.shares(features) for each in fitted.classifiers]) * fitted.prior
        shares /= np.maximum(shares.sum(axis=2, keepdims=True), 1e-300)
        return np.asarray(shares @ self._membership)

    def _folds(self) -> Iterator[tuple[Positions, Positions]]:
        for fold in np.unique(self._fold):
            yield np.flatnonzero(self._fold != fold), np.flatnonzero(self._fold == fold)

    def _explained(self, rows: Positions) -> Floats:
        """A row for each released column."""
        tables = (feature.table(rows, self._classes) for feature in self._features.values())
        return np.array([self._explained_by(table) for table in tables])

    def _explained_by(self, table: Floats) -> Floats:
        return explained(table.sum(axis=1), table @ self._membership)

    def _rates(self, feature: Feature, learn: Positions, test: Positions) -> Floats:
        """How often each value is held in a person's bin, drawn a little towards its share."""
        table = feature.table(learn, self._classes, self._weights)
        sizes, holders = table.sum(axis=1, keepdims=True), table @ self._membership
        rates = (holders + holders.sum(axis=0) / sizes.sum()) / (sizes + 1)
        return np.asarray(rates[feature.bins[test]])

    def _flagged(self, scores: Floats) -> Floats:
        """Each value's disclosure where people are flagged by these scores.

        A fold with many holders leaves few to learn from, and so scores low. Flagging over all
        folds at once would then break ties against the holders, so each is also flagged apart.
        """
        found, weights = np.zeros(len(self._values)), self._weights
        folds = [test for _, test in self._folds()]
        for value, (score, holds) in enumerate(zip(scores.T, self._holds.T, strict=True)):
            apart = sum(holders_flagged(score[f], holds[f], weights[f]) for f in folds)
            found[value] = max(apart, holders_flagged(score, holds, weights))
        holders = weights @ self._holds
        return above_chance(found / holders, holders / weights.sum()).round(12)


def holders_flagged(scores: Floats, holds: Flags, weights: Floats) -> float:
    """Flag as many people as hold the value, from the highest score down, and count the holders.

    Where the last flag falls among equal scores, each of those people gets an equal part of it.
    """
    flags, others = weights[holds].sum(), np.flatnonzero(~holds)
    if len(others):
        # In a sample, one unlucky person must not stand for enough others to hide a rare value.
        weights = weights.copy()
        weights[others[scores[others].argmax()]] = 1.0
    rank = np.unique(-scores, return_inverse=True)[1]
    people = np.cumsum(np.bincount(rank, weights))
    holders = np.cumsum(np.bincount(rank, weights * holds))
    return float(np.interp(flags, np.append(0, people), np.append(0, holders)))


def disclosures(dataset: Dataset, undisguised: Table) -> dict[str, Disclosure]:
    if not dataset.labelled():  # Nothing leaves.
        return {}
    return {name: Disclosure(dataset, undisguised, name) for name in dataset.protected}


def highest_disclosure(found: Mapping[str, Disclosure]) -> float | None:
    highest = [each.highest for each in found.values()]
    return max((each for each in highest if each is not None), default=None)


def with_disclosure(
    risks: Iterable[ColumnRisk],
    found: Mapping[str, Disclosure],
    dataset: Dataset,
    undisguised: Table,
) -> tuple[ColumnRisk, ...]:
    """The per-column view, with the figures of each sensitive column added."""
    by_name = {risk.column: risk for risk in risks}
    for name, each in found.items():
        risk = by_name.get(name, ColumnRisk(column=name)).replace(
            disclosure=each.highest, disclosure_by_label=float(each.by_label.max(initial=0.0))
        )
        if name in dataset.sensitive:
            gain = inference_gain(dataset.labelled(), dataset.labelled(undisguised), name)
            risk = risk.replace(inference=gain)
        by_name[name] = risk.replace(guessed_exactly=1.0) if name == dataset.label_name else risk
    return tuple(by_name.values())


def _emptied(column: Column) -> Column:
    if isinstance(column, Numbers):
        return column.with_values(np.broadcast_to(np.nan, len(column)))
    return column.with_codes(np.broadcast_to(np.int32(MISSING), len(column)))


def _most_exposed(values: SensitiveValues, released: Table) -> Positions:
    """Of a category's many values: those that a released bin points at best, and the commonest."""
    rows, weights = stratified_sample(values.true, _MAX_SCORED_ROWS // 2, 20)
    classes, counts = values.true[rows], np.bincount(values.true)
    weight_of, pointed = np.ones(len(counts)), np.zeros(len(counts))
    weight_of[classes] = weights
    for column in released.values():
        bins = Feature.of(column.take(rows)).bins
        pairs, together = np.unique(bins * len(counts) + classes, return_counts=True)
        bin_of, of = np.divmod(pairs, len(counts))
        # Leaving one holder out, or each person would point at themselves.
        others = np.maximum(np.bincount(bins, weights)[bin_of], counts[of]) - weight_of[of]
        np.maximum.at(pointed, of, (together - 1) * weight_of[of] / np.maximum(others, 1))
    exposure = np.maximum(values.read_off(), pointed[values.first])
    exposed = np.argsort(-exposure, kind="stable")[: _MAX_VALUES * 2 // 3]
    return np.union1d(exposed, np.argsort(-values.holders(), kind="stable")[: _MAX_VALUES // 3])
