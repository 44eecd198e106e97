"""Who is in a study, and where each party lists them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.common.basics.files import write_atomically
from ppdm.common.data.cells import flags
from ppdm.common.data.table import Flags, Positions
from ppdm.common.model.match_keys import key_groups
from ppdm.common.model.metrics import Matching
from ppdm.common.model.study_config import StudyConfig
from ppdm.common.protocol.alignment import AT_NO_SITE
from ppdm.server.steps.matching.linking import Links, numbered
from ppdm.server.store.merge import refuse_disagreement
from ppdm.server.store.study import Study
from ppdm.server.store.token_files import TokenFile

_MOST_PARTED = 0.1
_PEOPLE = "people"


@dataclass(frozen=True, eq=False)
class Matches:
    """The people, in the token order of the first required party. That is the row order."""

    places: dict[str, Positions]
    """Each person's place among a party's or a site's tokens, or -1 where it lacks them."""
    is_weak: Flags | None = None
    """Under `match_on`: some of the person's records differ in the full key."""
    left_apart: int | None = None

    def __len__(self) -> int:
        return len(next(iter(self.places.values())))

    def only(self, chosen: Flags | Positions) -> Matches:
        places = {party: own[chosen] for party, own in self.places.items()}
        return Matches(
            places, None if self.is_weak is None else self.is_weak[chosen], self.left_apart
        )

    def held_by(self, seats: Sequence[str]) -> Flags:
        """By any of them."""
        return np.asarray(np.any([self.places[seat] >= 0 for seat in seats], axis=0))

    def counted_at(self, config: StudyConfig) -> dict[str, Positions]:
        """The places, with someone who is at several of a party's sites at the first alone."""
        places = dict(self.places)
        for sites in config.sites.values():
            places[sites[0]] = np.where(self.held_by(sites), places[sites[0]], AT_NO_SITE)
            for n in range(1, len(sites)):
                places[sites[n]] = np.where(self.held_by(sites[:n]), -1, places[sites[n]])
        return places

    def metrics(self, config: StudyConfig) -> Matching:
        own = {seat: np.count_nonzero(each >= 0) for seat, each in self.counted_at(config).items()}
        metrics = Matching(
            no_record={
                party: np.count_nonzero(~self.held_by(config.seats_of(party)))
                for party in config.optional_parties
            },
            sites={party: {s: own[s] for s in sites} for party, sites in config.sites.items()},
            at_earlier_site={
                site: np.count_nonzero(self.held_by([site])) - own[site]
                for sites in config.sites.values()
                for site in sites[1:]
            },
        )
        if self.is_weak is None:
            return metrics
        linked = np.count_nonzero(sum(each >= 0 for each in self.places.values()) > 1)
        weak = np.count_nonzero(self.is_weak)
        return metrics.replace(full_key=linked - weak, weaker_keys=weak, left_apart=self.left_apart)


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
    config, tokens = study.config, {seat: file.tokens() for seat, file in files.items()}
    required = (_union([tokens[s] for s in config.seats_of(p)]) for p in config.required_parties)
    common, *others = sorted(required, key=len)
    for other in others:
        if not other.equals(common):
            common = common.filter(pc.is_in(common, other))
    places = {}
    for seat, own in tokens.items():
        if seat not in config.required_parties:
            places[seat] = pc.index_in(common, own).fill_null(-1).to_numpy().astype(np.intp)
        elif len(own) == len(common):
            places[seat] = np.arange(len(own))
        else:
            places[seat] = np.flatnonzero(flags(pc.is_in(own, common)))
    return Matches(places)


def _union(tokens: Sequence[pa.Array]) -> pa.Array:
    return tokens[0] if len(tokens) == 1 else pa.concat_arrays(tokens).unique().sort()


def _by_keys(study: Study, files: Mapping[str, TokenFile]) -> Matches:
    config, people = study.config, {seat: file.people for seat, file in files.items()}
    groups, anchors = key_groups(config.match_on), config.seats_of(config.required_parties[0])
    links = Links(people, groups, lambda seat, key: files[seat].key_tokens(key))
    places = links.places(*anchors)
    # `places` has each anchor's people in turn, without those whom an earlier one holds.
    own = Matches(places).counted_at(config)
    rows = {seat: own[seat][own[seat] >= 0] for seat in anchors}
    full = np.concatenate([files[seat].key_tokens(0)[rows[seat]] for seat in anchors])
    is_weak = np.zeros(len(full), bool)
    for seat, each in places.items():
        is_weak |= (each >= 0) & (files[seat].key_tokens(0)[each] != full)
    matches = Matches(places, is_weak, links.left_apart() if groups[-1].is_nameless else None)
    if len(anchors) > 1:  # Or a sample of the first rows would be of the first site.
        tokens = pa.concat_arrays([files[seat].tokens().take(rows[seat]) for seat in anchors])
        matches = matches.only(pc.sort_indices(tokens).to_numpy())
    held = [matches.held_by(config.seats_of(party)) for party in config.required_parties]
    return matches.only(np.all(held, axis=0))


def _agree_on_label(
    study: Study, files: Mapping[str, TokenFile], matches: Matches, first: str, second: str
) -> Flags:
    """Two labels under the full key are a fault in the data. Under a weaker one, two people.

    A party could guess labels, mistype its records, and read the other's labels off who is matched.
    So pairs are parted only while the full key shows that both hold the label of most people.
    """
    (left, ours), (right, theirs) = ((files[p], matches.places[p]) for p in (first, second))
    agree, differ, is_full = np.zeros((3, len(matches)), bool)
    for _, numbers in numbered(key_groups(study.config.match_on)):
        sent = (
            [(file.key_tokens(n)[places], file.key_label_checks(n)[places]) for n in numbers]
            for file, places in ((left, ours), (right, theirs))
        )
        for (tokens, checks), (other_tokens, other_checks) in product(*sent):
            has_key, differs = tokens == other_tokens, checks != other_checks
            if 0 in numbers:
                refuse_disagreement(study, first, second, differs[has_key])
                is_full |= has_key
            agree |= has_key & ~differs
            differ |= has_key & differs
    parted, full = differ & ~agree, is_full.sum()
    if parted.sum() > _MOST_PARTED * full or 2 * full < (agree | differ).sum():
        refuse_disagreement(study, first, second, parted)
    return agree


def store_counts(study: Study, matches: Matches) -> None:
    write_atomically(study.folder / _PEOPLE, str(len(matches)).encode())
    if _has_metrics(study.config):
        metrics = matches.metrics(study.config)
        write_atomically(study.matching_file, metrics.model_dump_json().encode())


def matched_people(study: Study) -> int:
    """As the report counts them: `matched_rows`, and those who stay at home to be scored."""
    try:
        return int((study.folder / _PEOPLE).read_bytes()) if study.matched_rows else 0
    except (OSError, ValueError):  # A failed study keeps no files.
        return study.matched_rows


def matching_of(study: Study) -> Matching | None:
    """For the report."""
    if not _has_metrics(study.config):
        return None
    return Matching.from_json(study.matching_file.read_bytes(), "The matching's counts")


def _has_metrics(config: StudyConfig) -> bool:
    """A study on IDs that every party must hold has nothing to add to its head counts."""
    return bool(config.match_on or config.optional_parties or config.sites)
