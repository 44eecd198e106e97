"""Find the people whom every party holds, from their keyed tokens alone."""

from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError, StudyFailed
from ppdm.common.basics.files import write_atomically
from ppdm.common.basics.limits import TOKEN_BYTES
from ppdm.common.data.table import Flags
from ppdm.common.protocol.alignment import LABEL_CHECK_BYTES, Entrance
from ppdm.common.protocol.notes import MAX_NOTE_BYTES, read_note
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.server.merge import refuse_disagreement
from ppdm.server.steps.base import Columns, Handler
from ppdm.server.study import Study

_LOW_OVERLAP = 0.5


def read_entrance(path: Path, people: int) -> Entrance:
    """Release 1 sends its tokens and nothing after them."""
    if path.stat().st_size == people * TOKEN_BYTES:
        return Entrance()
    entrance, size = read_note(path, Entrance)
    if size != people * (TOKEN_BYTES + LABEL_CHECK_BYTES * entrance.has_label_checks):
        raise InputError(f"The token list is not {people:,} tokens of {TOKEN_BYTES} bytes.")
    return entrance


def _check(path: Path, commit: wire.Commit, study: Study, party: str) -> Columns:
    if commit.rows == 0:
        raise InputError("The token list is empty.")
    read_entrance(path, commit.rows)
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
    for party, is_matched in matches.items():
        write_atomically(study.file_of(party, "matches"), np.packbits(is_matched).tobytes())
    matched = int(np.count_nonzero(next(iter(matches.values()))))
    return {"matched_rows": matched, "warning": _overlap_warning(study, matched)}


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
        raise StudyFailed(f"There is no overlap between the parties' IDs. {_overlap(study, 0)}")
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
    return f"The overlap is low. {_overlap(study, matched)}"


def _overlap(study: Study, matched: int) -> str:
    counts = ", ".join(
        f"{party} has {participant.people:,}" for party, participant in study.participants.items()
    )
    return (
        f"Of the IDs, {counts}, and {matched:,} are common to all. The study has "
        f'id_matching = "{study.config.id_matching}". Check that each party gave the same kind of '
        'ID; "number" ignores leading zeros, and "casefold" ignores letter case.'
    )


def _tokens(path: Path, people: int) -> pa.Array:
    # In Arrow, as numpy's byte strings lose their trailing zeros.
    data = pa.py_buffer(np.fromfile(path, np.uint8, people * TOKEN_BYTES))
    return pa.Array.from_buffers(pa.binary(TOKEN_BYTES), people, [None, data])


HANDLER = Handler(
    max_upload_bytes=lambda study, party: (
        limits.MAX_ROWS * (TOKEN_BYTES + LABEL_CHECK_BYTES) + MAX_NOTE_BYTES
    ),
    check=_check,
    conclude=_conclude,
)
