"""Find the people whom every party holds, from their keyed tokens alone."""

from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError, OutOfStep, StudyFailed
from ppdm.common.basics.files import discard, write_atomically
from ppdm.common.basics.limits import TOKEN_BYTES
from ppdm.common.data.table import Flags
from ppdm.common.protocol.alignment import LABEL_CHECK_BYTES, Entrance, matching_terms
from ppdm.common.protocol.notes import MAX_NOTE_BYTES, read_note
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.server.merge import refuse_disagreement
from ppdm.server.overlap import low_overlap, no_overlap
from ppdm.server.steps.base import Columns, Handler
from ppdm.server.study import Study

_LOW_OVERLAP = 0.5


def read_entrance(path: Path, people: int) -> Entrance:
    """Release 1 sends its tokens and nothing after them."""
    if path.stat().st_size == people * TOKEN_BYTES:
        return Entrance()
    entrance, size = read_note(path, Entrance)
    if size != _bitmap_start(entrance, people) + entrance.lists_unlabelled * -(-people // 8):
        raise InputError(f"The token list is not {people:,} tokens of {TOKEN_BYTES} bytes.")
    return entrance


def _entrances(study: Study) -> dict[str, Entrance]:
    return {
        party: read_entrance(study.file_of(party, "tokens"), participant.people)
        for party, participant in study.participants.items()
    }


def _bitmap_start(entrance: Entrance, people: int) -> int:
    return people * (TOKEN_BYTES + LABEL_CHECK_BYTES * entrance.has_label_checks)


def _check(path: Path, commit: wire.Commit, study: Study, party: str) -> Columns:
    if commit.rows == 0:
        raise InputError("The token list is empty.")
    if read_entrance(path, commit.rows).matching not in (None, matching_terms(study.config)):
        raise OutOfStep("The study's matching has been amended since these tokens were made.")
    high, low = np.fromfile(path, ">u8", 2 * commit.rows).reshape(-1, 2).T
    if not ((high[1:] > high[:-1]) | ((high[1:] == high[:-1]) & (low[1:] > low[:-1]))).all():
        raise InputError("The token list must be sorted, with no token twice.")
    if not 16 <= len(commit.key_check) <= 64:
        raise InputError("The commit of a token list needs the key check.")
    holds_label = commit.holds_label and not study.model_from_uid
    return {"people": commit.rows, "holds_label": holds_label, "key_check": commit.key_check}


def _conclude(study: Study) -> Columns:
    _check_participants(study)
    matches = _matches(study)
    _compare_labels(study, matches)
    matched = int(np.count_nonzero(next(iter(matches.values()))))
    unlabelled = _unlabelled(study, matches, matched)
    # Left out here, they are in none of the screening, the calibration and the release.
    stay_home = unlabelled if study.config.kind == "joint" else np.zeros(matched, bool)
    if stay_home.all():
        raise StudyFailed(f"None of the matched people has a {study.config.label!r} to learn from.")
    for party, is_matched in matches.items():
        _store_people(study.file_of(party, "matches"), is_matched, ~stay_home)
        if unlabelled.any():
            _store_people(study.file_of(party, "unlabelled"), is_matched, unlabelled)
        else:  # An alignment that was started again may have listed some.
            discard(study.file_of(party, "unlabelled"))
    rows = int(np.count_nonzero(~stay_home))
    return {"matched_rows": rows, "warning": _overlap_warning(study, matched)}


def _unlabelled(study: Study, matches: dict[str, Flags], matched: int) -> Flags:
    """Which matched people are to be scored on true values. None are, unless all parties can."""
    entrances = _entrances(study)
    holder = next(iter(study.label_holders), None)
    can_score = all(entrance.can_score for entrance in entrances.values())
    if holder is None or not can_score or not entrances[holder].lists_unlabelled:
        return np.zeros(matched, bool)
    people = study.participants[holder].people
    start = _bitmap_start(entrances[holder], people)
    bitmap = np.fromfile(study.file_of(holder, "tokens"), np.uint8, -(-people // 8), offset=start)
    return np.unpackbits(bitmap, count=people).astype(bool)[matches[holder]]


def _store_people(path: Path, is_matched: Flags, chosen: Flags) -> None:
    """A bit for each of a party's tokens. `chosen` has an entry for each matched person."""
    listed = is_matched.copy()
    listed[is_matched] = chosen
    write_atomically(path, np.packbits(listed).tobytes())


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
        raise StudyFailed(
            f"No party holds the label column {study.config.label!r}. Check its spelling in the "
            "study file, and that its holder did not drop it."
        )


def _matches(study: Study) -> dict[str, Flags]:
    """For each party, which of its tokens all hold. Token order is then the row order."""
    tokens = {
        party: _tokens(study.file_of(party, "tokens"), participant.people)
        for party, participant in study.participants.items()
    }
    common, *others = sorted(tokens.values(), key=len)
    for other in others:
        if not other.equals(common):
            common = common.filter(pc.is_in(common, other))
    if len(common) == 0:
        raise StudyFailed(no_overlap(study, _entrances(study)))
    return {
        party: np.ones(len(own), bool)
        if len(own) == len(common)
        else pc.is_in(own, common).to_numpy(zero_copy_only=False)
        for party, own in tokens.items()
    }


def _compare_labels(study: Study, matches: dict[str, Flags]) -> None:
    """Now, as a study that fails after the releases has cost each party a noisy copy."""
    checks = {}
    for party in study.label_holders:
        path, people = study.file_of(party, "tokens"), study.participants[party].people
        if read_entrance(path, people).has_label_checks:
            own = np.fromfile(path, "<u4", people, offset=people * TOKEN_BYTES)
            checks[party] = own[matches[party]]
    for first, second in pairwise(checks):
        refuse_disagreement(study, first, second, checks[first] != checks[second])


def _overlap_warning(study: Study, matched: int) -> str:
    if matched >= _LOW_OVERLAP * min(
        participant.people for participant in study.participants.values()
    ):
        return ""
    return low_overlap(study, _entrances(study), matched)


def _tokens(path: Path, people: int) -> pa.Array:
    # In Arrow, as numpy's byte strings lose their trailing zeros.
    data = pa.py_buffer(np.fromfile(path, np.uint8, people * TOKEN_BYTES))
    return pa.Array.from_buffers(pa.binary(TOKEN_BYTES), people, [None, data])


HANDLER = Handler(
    max_upload_bytes=lambda study, party: (
        limits.MAX_ROWS * (TOKEN_BYTES + LABEL_CHECK_BYTES + 1) + MAX_NOTE_BYTES
    ),
    check=_check,
    conclude=_conclude,
)
