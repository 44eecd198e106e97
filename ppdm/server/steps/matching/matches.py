"""Who is in a study, and where each party lists them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
import pyarrow.compute as pc

from ppdm.common.basics.files import write_atomically
from ppdm.common.data.cells import flags
from ppdm.common.data.table import Flags, Positions
from ppdm.common.model.match_keys import key_groups
from ppdm.common.model.metrics import Matching
from ppdm.server.steps.matching.linking import Links, numbered
from ppdm.server.store.merge import refuse_disagreement
from ppdm.server.store.study import Study
from ppdm.server.store.token_files import TokenFile

_PEOPLE = "people"


@dataclass(frozen=True, eq=False)
class Matches:
    """The people, in the token order of the first required party. That is the row order."""

    places: dict[str, Positions]
    """Each person's place among a party's tokens, or -1 at an optional party that lacks them."""
    is_weak: Flags | None = None
    """Under `match_on`: some of the person's records differ in the full key."""
    left_apart: int | None = None

    def __len__(self) -> int:
        return len(next(iter(self.places.values())))

    def only(self, chosen: Flags) -> Matches:
        places = {party: own[chosen] for party, own in self.places.items()}
        return Matches(
            places, None if self.is_weak is None else self.is_weak[chosen], self.left_apart
        )

    def metrics(self, optional: tuple[str, ...]) -> Matching:
        no_record = {party: np.count_nonzero(self.places[party] < 0) for party in optional}
        if self.is_weak is None:
            return Matching(no_record=no_record)
        linked = np.count_nonzero(sum(own >= 0 for own in self.places.values()) > 1)
        weak = np.count_nonzero(self.is_weak)
        return Matching(
            full_key=linked - weak,
            weaker_keys=weak,
            left_apart=self.left_apart,
            no_record=no_record,
        )


def find_matches(study: Study, files: Mapping[str, TokenFile]) -> Matches:
    """Labels are compared now, as a study that fails after the releases has cost a noisy copy."""
    holders = [party for party in study.label_holders if files[party].entrance.has_label_checks]
    if study.config.match_on:
        matches = _by_keys(study, files)
        for first, second in pairwise(holders):
            matches = matches.only(_agree_on_label(study, files, matches, first, second))
        return matches
    matches = _by_ids(study, files)
    checks = {party: files[party].label_checks()[matches.places[party]] for party in holders}
    for first, second in pairwise(holders):
        refuse_disagreement(study, first, second, checks[first] != checks[second])
    return matches


def _by_ids(study: Study, files: Mapping[str, TokenFile]) -> Matches:
    tokens = {party: file.tokens() for party, file in files.items()}
    common, *others = sorted((tokens[party] for party in study.config.required_parties), key=len)
    for other in others:
        if not other.equals(common):
            common = common.filter(pc.is_in(common, other))
    places = {}
    for party, own in tokens.items():
        if party in study.config.optional_parties:
            places[party] = pc.index_in(common, own).fill_null(-1).to_numpy().astype(np.intp)
        elif len(own) == len(common):
            places[party] = np.arange(len(own))
        else:
            places[party] = np.flatnonzero(flags(pc.is_in(own, common)))
    return Matches(places)


def _by_keys(study: Study, files: Mapping[str, TokenFile]) -> Matches:
    required = study.config.required_parties
    people = {party: file.people for party, file in files.items()}
    groups = key_groups(study.config.match_on)
    links = Links(people, groups, lambda party, key: files[party].key_tokens(key))
    places = links.places(required[0])
    full = files[required[0]].key_tokens(0)
    is_weak = np.zeros(len(full), bool)
    for party, own in places.items():
        is_weak |= (own >= 0) & (files[party].key_tokens(0)[own] != full)
    is_everywhere = np.logical_and.reduce([places[party] >= 0 for party in required])
    left_apart = links.left_apart() if groups[-1].is_nameless else None
    return Matches(places, is_weak, left_apart).only(is_everywhere)


def _agree_on_label(
    study: Study, files: Mapping[str, TokenFile], matches: Matches, first: str, second: str
) -> Flags:
    """Two labels under the full key are a fault in the data. Under a weaker one, two people."""
    (left, ours), (right, theirs) = ((files[p], matches.places[p]) for p in (first, second))
    agree = np.zeros(len(matches), bool)
    for _, numbers in numbered(key_groups(study.config.match_on)):
        sent = (
            [(file.key_tokens(n)[places], file.key_label_checks(n)[places]) for n in numbers]
            for file, places in ((left, ours), (right, theirs))
        )
        for (tokens, checks), (other_tokens, other_checks) in product(*sent):
            has_key, differs = tokens == other_tokens, checks != other_checks
            if 0 in numbers:
                refuse_disagreement(study, first, second, differs[has_key])
            agree |= has_key & ~differs
    return agree


def store_counts(study: Study, matches: Matches) -> None:
    write_atomically(study.folder / _PEOPLE, str(len(matches)).encode())
    if study.config.match_on or study.config.optional_parties:
        metrics = matches.metrics(study.config.optional_parties)
        write_atomically(study.matching_file, metrics.model_dump_json().encode())


def matched_people(study: Study) -> int:
    """As the report counts them: `matched_rows`, and those who stay at home to be scored."""
    try:
        return int((study.folder / _PEOPLE).read_bytes()) if study.matched_rows else 0
    except (OSError, ValueError):  # A failed study keeps no files.
        return study.matched_rows


def matching_of(study: Study) -> Matching | None:
    """For the report. A study on IDs that every party must hold has nothing to add."""
    if not (study.config.match_on or study.config.optional_parties):
        return None
    return Matching.from_json(study.matching_file.read_bytes(), "The matching's counts")
