"""Find the people whom every required party holds, from their keyed tokens alone."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError, OutOfStep, StudyFailed
from ppdm.common.basics.files import discard, write_atomically
from ppdm.common.basics.limits import TOKEN_BYTES
from ppdm.common.data.table import Flags, Positions
from ppdm.common.model.match_keys import match_keys
from ppdm.common.protocol.alignment import (
    KEY_TOKEN_BYTES,
    LABEL_CHECK_BYTES,
    listed_people,
    matching_terms,
)
from ppdm.common.protocol.notes import MAX_NOTE_BYTES
from ppdm.common.protocol.scoring import asked_about
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.server.steps.base import Columns, Handler
from ppdm.server.steps.matching.matches import find_matches, store_counts
from ppdm.server.steps.matching.overlap import check_overlap
from ppdm.server.steps.matching.site_offers import agreed_offers
from ppdm.server.store.study import Study
from ppdm.server.store.token_files import TokenFile, token_files


def _max_upload_bytes(study: Study, party: str) -> int:
    keys = len(match_keys(study.config.match_on)) * (KEY_TOKEN_BYTES + LABEL_CHECK_BYTES)
    most = limits.MAX_ROWS * (TOKEN_BYTES + LABEL_CHECK_BYTES + 1 + keys) + MAX_NOTE_BYTES
    return min(most, limits.MAX_UPLOAD_BYTES)


def _check(path: Path, commit: wire.Commit, study: Study, party: str) -> Columns:
    if commit.rows == 0:
        raise InputError("The token list is empty.")
    entrance, config = TokenFile(path, commit.rows).entrance, study.config
    if entrance.matching != matching_terms(config):
        raise OutOfStep("The study's matching has been amended since these tokens were made.")
    if entrance.match_keys != len(match_keys(config.match_on)):
        raise InputError("The token list does not have the study's match keys.")
    high, low = np.fromfile(path, ">u8", 2 * commit.rows).reshape(-1, 2).T
    if not ((high[1:] > high[:-1]) | ((high[1:] == high[:-1]) & (low[1:] > low[:-1]))).all():
        raise InputError("The token list must be sorted, with no token twice.")
    if not 16 <= len(commit.key_check) <= 64:
        raise InputError("The commit of a token list needs the key check.")
    if commit.holds_label and config.party_of(party) in config.optional_parties:
        raise InputError("An optional party cannot hold the label.")
    holds_label = commit.holds_label and not study.model_from_uid
    return {"people": commit.rows, "holds_label": holds_label, "key_check": commit.key_check}


def _conclude(study: Study) -> Columns:
    _check_participants(study)
    files, config = token_files(study), study.config
    entrances = {seat: file.entrance for seat, file in files.items()}
    offers = agreed_offers(study, {seat: each.offer for seat, each in entrances.items()})
    people = {seat: file.people for seat, file in files.items()}
    for seat, agreed in ((seat, each.asked_about) for seat, each in entrances.items()):
        if agreed and (asked_about(config, seat, people) or 0) > agreed:
            raise StudyFailed(f"The batch has grown since {seat} agreed to it. Score a new one.")
    matches = find_matches(study, files)
    warning, counted_at = check_overlap(study, entrances, matches), matches.counted_at(config)
    unlabelled = _unlabelled(study, files, counted_at)
    # Left out here, they are in no count and no release.
    stay_home = np.zeros(len(matches), bool) if config.kind == "plain" else unlabelled
    if stay_home.all():
        raise StudyFailed(f"None of the matched people has a {config.label!r} to learn from.")
    for kind, chosen in (("matches", ~stay_home), ("unlabelled", unlabelled)):
        for party, places in counted_at.items():
            if chosen.any():
                listed = listed_people(config, party, places[chosen], files[party].people)
                write_atomically(study.file_of(party, kind), listed)
            else:  # An alignment that was started again may have listed some.
                discard(study.file_of(party, kind))
    store_counts(study, matches)
    offers.replace(unlabelled=np.count_nonzero(unlabelled & ~stay_home)).store(study)
    return {"matched_rows": int(np.count_nonzero(~stay_home)), "warning": warning}


def _unlabelled(
    study: Study, files: Mapping[str, TokenFile], places: Mapping[str, Positions]
) -> Flags:
    """By the word of the first holder, or of its sites."""
    config = study.config
    unlabelled = np.zeros(len(places[config.seats[0]]), bool)
    for seat in config.seats_of(*map(config.party_of, study.label_holders[:1])):
        if files[seat].entrance.lists_unlabelled:
            unlabelled |= (places[seat] >= 0) & files[seat].is_unlabelled()[places[seat]]
    return unlabelled


def _check_participants(study: Study) -> None:
    by_secret = defaultdict(list)
    for party, participant in study.participants.items():
        by_secret[participant.key_check].append(party)
    if len(by_secret) > 1:
        groups = "; ".join(" and ".join(parties) for parties in by_secret.values())
        raise StudyFailed(
            f"The parties' shared secrets do not match. These agree among themselves: {groups}. "
            "In a new study, all must give the same --shared-secret file, or none."
        )
    if not study.label_holders and not study.model_from_uid:
        optional = " An optional party cannot hold it." * bool(study.config.optional_parties)
        raise StudyFailed(
            f"No party holds the label column {study.config.label!r}. Check its spelling in the "
            f"study file, and that its holder did not drop it.{optional}"
        )


HANDLER = Handler(max_upload_bytes=_max_upload_bytes, check=_check, conclude=_conclude)
