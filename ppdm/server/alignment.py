"""Find the people whom every party holds, from their keyed tokens alone."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.common.basics.errors import InputError, StudyFailed
from ppdm.common.basics.files import write_atomically
from ppdm.common.basics.limits import TOKEN_BYTES
from ppdm.server.study import Study

_LOW_OVERLAP = 0.5


def check_tokens(path: Path, rows: int) -> None:
    if rows == 0 or path.stat().st_size != rows * TOKEN_BYTES:
        raise InputError(f"The token list is not {rows:,} tokens of {TOKEN_BYTES} bytes.")
    high, low = np.fromfile(path, ">u8").reshape(-1, 2).T
    if not ((high[1:] > high[:-1]) | ((high[1:] == high[:-1]) & (low[1:] > low[:-1]))).all():
        raise InputError("The token list must be sorted, with no token twice.")


def check_participants(study: Study) -> None:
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


def align(study: Study) -> int:
    """Store, for each party, which of its tokens all hold. Token order is then the row order."""
    tokens = {party: _tokens(study.file_of(party, "tokens")) for party in study.participants}
    common, *others = sorted(tokens.values(), key=len)
    for other in others:
        if not other.equals(common):
            common = common.filter(pc.is_in(common, other))
    if len(common) == 0:
        raise StudyFailed(f"There is no overlap between the parties' IDs. {_overlap(study, 0)}")
    for party, own in tokens.items():
        if len(own) == len(common):
            matches = np.ones(len(own), bool)
        else:
            matches = pc.is_in(own, common).to_numpy(zero_copy_only=False)
        write_atomically(study.file_of(party, "matches"), np.packbits(matches).tobytes())
    return len(common)


def overlap_warning(study: Study, matched: int) -> str:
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


def _tokens(path: Path) -> pa.Array:
    # In Arrow, as numpy's byte strings lose their trailing zeros.
    data = pa.py_buffer(path.read_bytes())
    return pa.Array.from_buffers(pa.binary(TOKEN_BYTES), data.size // TOKEN_BYTES, [None, data])
