"""A count: a masked sum with a word for each person, which adds up to the number of their cell.

The words are shuffled, so the aggregator learns the table and nothing else. A person who must not
count gets a uniformly random word, which is junk: it nearly never names a cell.

Changing one person moves them between two cells, so noise of variance 1 / rho in each cell gives
rho-zCDP. docs/privacy.md has the proof.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppdm.common.data.table import Codes
from ppdm.secure.keystream import Keystream
from ppdm.secure.masked_sum import WORD, MaskedSum, shuffled_total
from ppdm.secure.noise import discrete_gaussian, tail_bound

CLAMPING_DELTA = 1e-18
"""The chance that a table's dummy rows cannot carry its noise."""


@dataclass(frozen=True)
class CountPlan:
    """All that is public about one table."""

    people: int
    shape: tuple[int, ...]
    senders: tuple[str, ...]
    rho: float | None
    """None for an exact count."""

    @property
    def cells(self) -> int:
        return math.prod(self.shape)

    @property
    def is_at_home(self) -> bool:
        """Its only sender sends the table itself, with noise that nobody else knows."""
        return len(self.senders) == 1

    @property
    def words(self) -> int:
        """In each sender's part. It depends on no value."""
        return self.cells if self.is_at_home else self.people + self._dummy_rows + 1

    @property
    def variance(self) -> float:
        return 0 if self.rho is None else (1 if self.is_at_home else 2) / self.rho

    def part(self, masking: MaskedSum, codes: Codes, own_secret: bytes) -> NDArray[np.uint32]:
        """The senders' `codes` add up to each person's cell. Any of them may give -1, for junk."""
        if self.is_at_home:
            table = np.bincount(codes[codes >= 0], minlength=self.cells)
            return self._with_noise(table, own_secret, masking.query, table).astype(WORD)
        words, is_junk = codes.astype(WORD), codes < 0
        if is_junk.any():
            junk = masking.stream(f"junk of {masking.party}").words(self.people, WORD)
            np.copyto(words, junk, where=is_junk)
        if self.rho is not None:
            is_first = masking.party == self.senders[0]
            dummies = self._dummies(masking) if is_first else np.zeros(self._dummy_rows, WORD)
            words = np.concatenate([words, dummies])
        return masking.shuffled_part(words)

    def table(
        self, parts: Sequence[NDArray[np.uint32]], query: str, aggregator_secret: bytes
    ) -> NDArray[np.int64]:
        """As the aggregator may use it: with its own noise too, since the parties know theirs."""
        if self.is_at_home:
            return parts[0].view("<i4").astype(np.int64).reshape(self.shape)
        sums = shuffled_total(parts)
        table = np.bincount(sums[sums < self.cells], minlength=self.cells) - self._offset
        return self._with_noise(table, aggregator_secret, query, sums).reshape(self.shape)

    def _with_noise(
        self, table: NDArray[np.int64], secret: bytes, query: str, source: NDArray[Any]
    ) -> NDArray[np.int64]:
        """The same again for the same `source`, so that a retry or a restore draws nothing new."""
        if self.rho is None:
            return table
        stream = Keystream(secret, query, hashlib.sha256(source.data).digest())
        return table + discrete_gaussian(stream, 1 / self.rho, self.cells)

    def _dummies(self, masking: MaskedSum) -> NDArray[np.uint32]:
        """For each cell, the offset plus its noise. Junk pads them to a fixed length."""
        assert self.rho is not None
        noise = discrete_gaussian(masking.stream("noise"), 1 / self.rho, self.cells)
        rows = np.repeat(np.arange(self.cells, dtype=WORD), np.maximum(self._offset + noise, 0))
        rows = rows[: self._dummy_rows]
        return np.append(rows, masking.stream("padding").words(self._dummy_rows - len(rows), WORD))

    @cached_property
    def _offset(self) -> int:
        return 0 if self.rho is None else tail_bound(1 / self.rho, CLAMPING_DELTA / 2 / self.cells)

    @cached_property
    def _dummy_rows(self) -> int:
        """The cells' noises together have the tail of one draw with the sum of their variances."""
        if self.rho is None:
            return 0
        return self.cells * self._offset + tail_bound(self.cells / self.rho, CLAMPING_DELTA / 2)
