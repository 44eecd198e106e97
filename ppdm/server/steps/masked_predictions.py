"""Add up the parties' masked parts of each prediction. common/protocol/scoring.py explains them."""

from __future__ import annotations

import io
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError, StudyFailed
from ppdm.common.basics.files import replacing, write_atomically
from ppdm.common.basics.integrity import check_file
from ppdm.common.protocol.alignment import places_in
from ppdm.common.protocol.scoring import ERASED, TOTALS, WORD, ScoringPlan, Words
from ppdm.common.protocol.steps import PARTS
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.secure.masked_sum import total
from ppdm.server.steps.base import Handler
from ppdm.server.steps.scoring_plans import scoring_plan
from ppdm.server.store.study import Study

_NOT_OWN = "predictions.others"
_NO_SUM = (
    "The parties' parts of the predictions do not add up, so nobody was scored. Check that each "
    "party uses the folder that took part in the study, and score a new batch."
)


def scoring_handler(people_in: Callable[[Study], int]) -> Handler:
    """What the steps that score have in common."""

    def upload_size(study: Study, party: str) -> int:
        return scoring_plan(study, party).upload_size(people_in(study))

    def check(path: Path, commit: wire.Commit, study: Study, party: str) -> None:
        if path.stat().st_size != upload_size(study, party):
            raise InputError("The upload is not the size that its people and models call for.")

    return Handler(request=scoring_plan, max_upload_bytes=upload_size, check=check)


def max_people(study: Study) -> int:
    """As many as fit in one upload."""
    width = scoring_plan(study, study.config.seats[0]).width
    return (limits.MAX_UPLOAD_BYTES // WORD.itemsize - TOTALS) // max(width, 1)


def store_sums(study: Study, people: int) -> None:
    plan = scoring_plan(study, study.config.seats[0])
    with ExitStack() as stack:
        parts = [
            stack.enter_context(study.file_of(party, PARTS.name).open("rb"))
            for party in study.participants
        ]
        add_up(plan, people, parts, stack.enter_context(replacing(study.masked_predictions_file)))
    assert study.step is not None
    for site in (seat for seat in plan.label_holders if seat != study.config.party_of(seat)):
        listed = study.file_of(site, study.step.people).read_bytes()
        places = places_in(listed, study.config, site, study.participants[site].people)
        write_atomically(study.file_of(site, _NOT_OWN), (places < 0).tobytes())


def open_sums(study: Study, holder: str) -> BinaryIO:
    """A site holds the study key too, so the rows of other sites' people are emptied."""
    check_file(study.masked_predictions_file)
    if holder == study.config.party_of(holder):
        return study.masked_predictions_file.open("rb")
    check_file(path := study.file_of(holder, _NOT_OWN))
    words, is_other = np.fromfile(study.masked_predictions_file, WORD), np.fromfile(path, bool)
    words[:-TOTALS].reshape(len(is_other), -1)[is_other] = ERASED
    return io.BytesIO(words.tobytes())


def add_up(plan: ScoringPlan, people: int, parts: Sequence[BinaryIO], result: BinaryIO) -> None:
    """For each person, write the place of each tree's 0, and then the masked totals."""
    for block in plan.blocks(people):
        sums = _next_sums(parts, (block.stop - block.start) * plan.width).reshape(-1, plan.width)
        *trees, log_odds = np.split(sums, np.cumsum(plan.leaves, dtype=np.intp), axis=1)
        places = [_place_of_zero(words) for words in trees]
        result.write(np.column_stack([*places, log_odds]).astype(WORD).tobytes())
    totals = _next_sums(parts, TOTALS)
    if totals[0]:
        raise StudyFailed(_NO_SUM)
    result.write(totals.tobytes())


def _next_sums(parts: Sequence[BinaryIO], words: int) -> Words:
    return total(np.frombuffer(part.read(words * WORD.itemsize), WORD) for part in parts)


def _place_of_zero(sums: Words) -> Words:
    is_zero = sums == 0
    if (is_zero.sum(axis=1) != 1).any():
        raise StudyFailed(_NO_SUM)
    return np.asarray(is_zero.argmax(axis=1), np.uint64)
