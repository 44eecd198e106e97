"""The people whose linkage is bounded: what stays the same from one strength to the next."""

from __future__ import annotations

from functools import cached_property
from itertools import chain

import numpy as np

from ppdm.common.data.dataset import Dataset
from ppdm.common.data.disguise import Disguise
from ppdm.common.data.table import Categories, Positions, Table
from ppdm.measures.anonymity.classes import equivalence_classes
from ppdm.sanitizers.base import Sanitizer
from ppdm.sanitizers.bound.pooling import prepared
from ppdm.sanitizers.channels import Members, Values

MIN_RIVALS = 2048
"""A block of so many people is never sampled, unless a caller asks for fewer rivals."""


class Blocks:
    """Sets of people that no release can confuse with each other, numbered from 0."""

    def __init__(self, codes: Values) -> None:
        self.codes, self.sizes = codes, np.bincount(codes)
        self._members: dict[int, Members] = {}

    def members(self, code: int) -> Members:
        if code not in self._members:
            self._members[code] = Members(np.flatnonzero(self.codes == code))
        return self._members[code]


class Population:
    def __init__(self, dataset: Dataset, disguise: Disguise | None = None) -> None:
        """`disguise` is an earlier release's, whose levels and categories are kept."""
        self.dataset, self._disguise = dataset, disguise
        self._prepared: dict[bool, Dataset] = {}
        self._stratified: tuple[list[Values], Positions, Blocks] | None = None
        self._sanitizer: Sanitizer | None = None

    def prepared(self, sanitizer: Sanitizer) -> Dataset:
        if (pools := sanitizer.pools_rare_categories) not in self._prepared:
            self._prepared[pools] = prepared(self.dataset, sanitizer, self._disguise)
        return self._prepared[pools]

    @cached_property
    def classes(self) -> Blocks:
        """By what the aggregator knows for certain: the label, and who has a record here."""
        label, has_record = self.dataset.label, self.dataset.has_record
        codes = np.zeros(self.dataset.rows, np.int32) if label is None else label.codes + 1
        return Blocks(codes if has_record is None else 2 * codes + has_record)

    def crowds(self, sanitizer: Sanitizer) -> Positions:
        """The size of each person's stratum: all whose rows show the same for certain.

        That is the class, the missing cells, and any column without noise.
        """
        return self._strata(sanitizer)[0]

    def blocks(self, sanitizer: Sanitizer) -> Blocks:
        return self._strata(sanitizer)[1]

    def _strata(self, sanitizer: Sanitizer) -> tuple[Positions, Blocks]:
        if self._sanitizer != sanitizer:
            dataset = self.prepared(sanitizer)
            channels = chain(*sanitizer.channels(dataset, np.random.default_rng(0)))
            certain = (channel.certain() for channel in channels)
            shown = [codes for codes in certain if codes is not None and codes.any()]
            if self._stratified is None or not _are_equal(shown, self._stratified[0]):
                columns = enumerate((self.classes.codes, *shown))
                table = {str(i): Categories(codes.astype(np.int32), ()) for i, codes in columns}
                strata = equivalence_classes(Table(table, dataset.rows))
                crowds = np.bincount(strata)[strata]
                self._stratified = shown, crowds, _blocks(strata, self.classes.codes)
            self._sanitizer = sanitizer
        assert self._stratified is not None
        return self._stratified[1:]


def _are_equal(first: list[Values], second: list[Values]) -> bool:
    return len(first) == len(second) and all(map(np.array_equal, first, second))


def _blocks(strata: Positions, classes: Values) -> Blocks:
    """A large stratum is a block. Small ones of one class share a block that is never sampled."""
    sizes, half = np.bincount(strata), MIN_RIVALS // 2
    is_small = sizes <= half
    lots = np.where(is_small, np.cumsum(sizes * is_small) // half, -1 - np.arange(len(sizes)))
    class_of = np.empty(len(sizes), np.intp)
    class_of[strata] = classes
    keys = lots * (class_of.max() + 1) + class_of
    return Blocks(np.unique(keys, return_inverse=True)[1].astype(np.int32)[strata])
