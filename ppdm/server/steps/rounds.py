"""The aggregator's side of every step that asks queries.

Such a step is a generator, which yields a round of queries and is sent their answers. Nothing of
it stays in memory: before each round it runs again from the start, on the stored answers.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import ExitStack
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias, cast

import numpy as np

from ppdm.common.basics import limits
from ppdm.common.basics.documents import parse_document
from ppdm.common.basics.errors import InputError, StudyFailed
from ppdm.common.basics.files import replacing, write_atomically
from ppdm.common.model.asking import Counts
from ppdm.common.model.bands import Bands
from ppdm.common.model.queries import Banding, Classes, Count
from ppdm.common.model.rounds import AnyQuery, HomeAnswers, Round
from ppdm.common.model.row_queries import Correlation, CrossCount, OwnPatterns
from ppdm.common.model.study_config import StudyConfig
from ppdm.common.protocol.notes import MAX_NOTE_BYTES, read_note
from ppdm.common.protocol.steps import steps_before
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.secure.accounting import rho_of
from ppdm.secure.budget import Spending
from ppdm.secure.count import CountPlan
from ppdm.secure.masked_sum import WORD, DoesNotAddUp
from ppdm.secure.round_plan import Planned, RoundPlan
from ppdm.server.steps.base import Columns, Handler
from ppdm.server.steps.site_bands import shared_bands, unlike_categories
from ppdm.server.store.study import Study

Questions: TypeAlias = Generator[Sequence[AnyQuery], Any, None]
_LEAST_RHO, _MOST_DUMMIES = 1e-11, 2**27


class Unanswered(Exception):
    """Thrown into an optional step that a party declined, or whose answers are of no use."""


def in_rounds(questions: Callable[[Study], Questions]) -> Handler:
    return Handler(
        prepare=partial(_prepare, questions),
        request=lambda study, party: _plan(study, study.round).round.seen_by(party),
        max_upload_bytes=lambda study, party: _sums_size(study, party) + MAX_NOTE_BYTES,
        check=_check,
        conclude=_conclude,
    )


def spent(study: Study, *, with_this_step: bool = False) -> Spending:
    """A step plans from the earlier steps' cost alone, so that it runs again in the same way."""
    steps = [*steps_before(study.config.kind, study.phase), *[study.step] * with_this_step]
    uploads = (step.upload for step in steps if step and step.upload)
    files = (path for each in uploads for path in sorted(study.folder.glob(f"cost.{each.name}.*")))
    return sum((Spending.from_json(path.read_bytes(), path.name) for path in files), Spending())


def rho_left(study: Study) -> float:
    return max(rho_of(study.config.epsilon) - spent(study).rho, 0)


def _prepare(questions: Callable[[Study], Questions], study: Study) -> bool:
    asking = questions(study)
    try:
        queries = next(asking)
        for round in range(study.round):
            if _file(study, round, "answers.npz").exists():
                queries = asking.send(_stored_answers(study, round))
            else:
                queries = asking.throw(Unanswered())
    except StopIteration:
        return False
    holder = study.config.party_of(study.label_holders[0])
    asked = Round(label_holder=holder, queries=queries)
    write_atomically(_file(study, study.round, "round.json"), asked.model_dump_json().encode())
    _check_size(study, _plan(study, study.round))
    return True


def _check_size(study: Study, plan: RoundPlan) -> None:
    counts = (each for q in plan.queries for each in q.sums if isinstance(each, CountPlan))
    if (
        any(0 < (getattr(query, "rho", 0) or 0) < _LEAST_RHO for query in plan.round.queries)
        or sum(each.words - each.people for each in counts if not each.is_at_home) > _MOST_DUMMIES
        or max(_sums_size(study, party) for party in study.participants) > limits.MAX_UPLOAD_BYTES
    ):
        raise StudyFailed(
            f"At epsilon = {study.config.epsilon:g}, the study's counts and their noise are more "
            "than an upload can hold. In a new study, raise epsilon, or ask for less."
        )


def _check(path: Path, commit: wire.Commit, study: Study, party: str) -> None:
    note, size = read_note(path, HomeAnswers)
    asked = [q.query for q in _plan(study, study.round).queries if party in q.answered_at]
    if (
        size != _sums_size(study, party)
        or len(note.answers) != len(asked)
        or not all(map(_fits, asked, note.answers))
    ):
        raise InputError("The answers are not of the size and kind that the queries call for.")


def _fits(query: AnyQuery, answer: Bands | Sequence[float]) -> bool:
    if isinstance(answer, Bands):
        return isinstance(query, Banding | Classes) and answer.party == query.party
    if isinstance(query, Correlation):
        return len(answer) == (query.classes if len(query.columns) == 1 else 1)
    return isinstance(query, OwnPatterns) and len(answer) == 8


def _conclude(study: Study) -> Columns:
    assert study.step is not None and study.due_upload is not None
    if study.missing(study.due_upload):  # An optional step goes on without them.
        return {}
    plan = _plan(study, study.round)
    cost = plan.cost.model_dump_json().encode()
    write_atomically(study.folder / f"cost.{study.due_upload}.json", cost)
    paths = {party: study.file_of(party, study.due_upload) for party in study.participants}
    notes = {party: iter(read_note(path, HomeAnswers)[0].answers) for party, path in paths.items()}
    answers: dict[str, Any] = {}
    warnings: list[str] = []
    with ExitStack() as stack:
        files = {party: stack.enter_context(path.open("rb")) for party, path in paths.items()}
        try:
            for place, planned in enumerate(plan.queries):
                found = [next(notes[party]) for party in planned.answered_at]
                if found and isinstance(found[0], Bands):
                    bands = _of_party(study, planned, found)
                    warnings.append(unlike_categories(planned.answered_at, found))
                    answers[str(place)] = np.bytes_(bands.model_dump_json().encode())
                else:
                    answers[str(place)] = np.array(found or _added_up(study, planned, files))
        except DoesNotAddUp:
            if study.step.optional:
                return {}
            raise StudyFailed(
                f"The parties' answers did not add up while {study.phase}. No row was released. "
                "Open a new study."
            ) from None
    with replacing(_file(study, study.round, "answers.npz")) as file:
        np.savez(file, **answers)
    new = (each for each in dict.fromkeys(warnings) if each and each not in study.warning)
    return {"warning": " ".join([study.warning, *new]).strip()}


def _of_party(study: Study, planned: Planned, found: Sequence[Any]) -> Bands:
    query, bands = planned.query, cast(Sequence[Bands], found)
    assert isinstance(query, Banding | Classes)
    if query.party not in study.config.sites:
        return bands[0]
    people = [study.participants[site].people for site in planned.answered_at]
    return shared_bands(query, bands, people, study.config.min_band)


def _added_up(study: Study, planned: Planned, files: Mapping[str, BinaryIO]) -> list[Any]:
    found: list[Any] = []
    for each in planned.sums:
        size = each.words * WORD.itemsize
        parts = [np.frombuffer(files[party].read(size), WORD) for party in each.senders]
        if isinstance(each, CountPlan):
            found.append(each.table(parts, planned.name, study.noise_secret))
        else:
            found.append(each.sums(parts))
    return found


def _stored_answers(study: Study, round: int) -> list[Any]:
    """`Bands`, `Counts`, a party's figures, or one array for all of a query's sums."""
    answers: list[Any] = []
    with np.load(_file(study, round, "answers.npz"), allow_pickle=False) as stored:
        for place, planned in enumerate(_plan(study, round).queries):
            found, query = stored[str(place)], planned.query
            if isinstance(query, Banding | Classes):
                answers.append(Bands.model_validate_json(found.item()))
            elif isinstance(query, Count | CrossCount):
                count = planned.sums[0]
                assert isinstance(count, CountPlan)
                answers.append(Counts(found[0].astype(np.float64), count.variance))
            else:
                answers.append(found[0] if planned.answered_at else found)
    return answers


def _sums_size(study: Study, party: str) -> int:
    return _plan(study, study.round).words(party) * WORD.itemsize


def _plan(study: Study, round: int) -> RoundPlan:
    path = _file(study, round, "round.json")
    terms = study.config.model_dump_json()
    return _parsed(
        path.read_bytes(), path.name.removesuffix(".round.json"), terms, study.matched_rows
    )


@lru_cache(maxsize=16)  # Each of a party's calls during the round needs it.
def _parsed(document: bytes, name: str, terms: str, people: int) -> RoundPlan:
    round = parse_document(Round, document, "The round's queries")
    return RoundPlan(round, name, StudyConfig.model_validate_json(terms), people)


def _file(study: Study, round: int, what: str) -> Path:
    assert study.step is not None and study.step.upload is not None
    return study.folder / f"{study.step.upload.key(round)}.{what}"
