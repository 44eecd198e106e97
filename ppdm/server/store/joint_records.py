"""What the aggregator keeps of a joint study's screening and calibration."""

from __future__ import annotations

from typing import ClassVar, Literal, Self

import numpy as np

from ppdm.common.basics.documents import load_document
from ppdm.common.basics.files import write_atomically
from ppdm.common.basics.frozen import Frozen
from ppdm.common.protocol.counts import ColumnRef
from ppdm.common.protocol.screening import ScreeningPlan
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


class Offer(StepRecord):
    """The columns that the parties bring, and the first round of screening."""

    file_name: ClassVar = "offer.json"
    columns: dict[str, tuple[str, ...]]
    plan: ScreeningPlan


class Shortlist(StepRecord):
    """What the first round showed, and the second."""

    file_name: ClassVar = "shortlist.json"
    scores: dict[str, float]
    """By qualified name, for each column that was screened."""
    columns: tuple[ColumnRef, ...]
    relevance: tuple[tuple[float, ...], ...]
    class_weights: tuple[float, ...]
    plan: ScreeningPlan


class Ranking(StepRecord):
    """The shortlist, best first, and the sets and strengths to calibrate."""

    file_name: ClassVar = "ranking.json"
    columns: tuple[ColumnRef, ...]
    relevance: tuple[tuple[float, ...], ...]
    redundancy: tuple[tuple[float, ...], ...]
    class_weights: tuple[float, ...]
    sizes: tuple[int, ...]
    strengths: tuple[float, ...]

    @property
    def correlations(self) -> Correlations:
        return Correlations(*map(np.array, (self.relevance, self.redundancy, self.class_weights)))


class Choice(StepRecord):
    """What is to be released."""

    file_name: ClassVar = "choice.json"
    columns: tuple[ColumnRef, ...]
    strength: float
    bound: float

    def columns_of(self, party: str) -> tuple[str, ...]:
        return tuple(column.column for column in self.columns if column.party == party)
