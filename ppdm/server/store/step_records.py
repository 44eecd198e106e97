"""What the aggregator keeps of a study's steps for the later ones."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, ClassVar, Literal, Self

import numpy as np

from ppdm.common.basics.documents import load_document
from ppdm.common.basics.files import write_atomically
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.names import qualified
from ppdm.common.data.table import Kind
from ppdm.common.model.row_queries import ColumnRef
from ppdm.common.protocol.alignment import Offer
from ppdm.mining.screening import Correlations
from ppdm.server.store.study import Study


class StepRecord(Frozen):
    """Each is written by one part of one step, so that part is safe to repeat."""

    file_name: ClassVar[str]
    format: Literal[1] = 1

    @classmethod
    def of(cls, study: Study) -> Self:
        return load_document(cls, study.folder / cls.file_name)

    def store(self, study: Study) -> None:
        write_atomically(study.folder / self.file_name, self.model_dump_json().encode())


class Offers(StepRecord):
    file_name: ClassVar = "offers.json"

    parties: dict[str, Offer]
    """A party's sites all offer the same."""
    unlabelled: int = 0
    """Of the study's rows, those whose label is empty. Only a plain study has any."""

    @property
    def columns(self) -> dict[str, Kind]:
        """By qualified name."""
        return {
            qualified(p, n): kind
            for p, own in self.parties.items()
            for n, kind in own.columns.items()
        }

    @property
    def sensitive(self) -> set[str]:
        return {qualified(party, n) for party, own in self.parties.items() for n in own.sensitive}

    def held_back(self, holders: Iterable[str]) -> dict[str, tuple[str, ...]]:
        """By party, what no model may read. An only label holder hides nothing from itself."""
        told = set(holders)
        return {party: own.held_back for party, own in self.parties.items() if told != {party}}


class Counted(StepRecord):
    """The answers from noisy counts, under their keys in the report."""

    file_name: ClassVar = "counted.json"

    classes: tuple[str, ...]
    answers: dict[str, Any]
    event: str | None = None


class Ranking(StepRecord):
    """The shortlist, best first, and the sets and strengths to calibrate."""

    file_name: ClassVar = "ranking.json"

    scores: dict[str, float]
    """By qualified name, for each column that was screened."""
    columns: tuple[ColumnRef, ...]
    relevance: tuple[tuple[float, ...], ...]
    redundancy: tuple[tuple[float, ...], ...]
    class_weights: tuple[float, ...]
    sizes: tuple[int, ...]
    strengths: tuple[float, ...]
    draws: int

    @property
    def correlations(self) -> Correlations:
        return Correlations(*map(np.array, (self.relevance, self.redundancy, self.class_weights)))


class Choice(StepRecord):
    """What is to be released."""

    file_name: ClassVar = "choice.json"
    columns: tuple[ColumnRef, ...]
    strength: float
    bound: float
    most_exposed_class: float

    def columns_of(self, party: str) -> tuple[str, ...]:
        return tuple(column.column for column in self.columns if column.party == party)
