"""A party's tokens for each match key.

A key's token is AES of the key's number and the sum of its fields' keyed hashes. A sum has no
order, so a given name and a surname that were swapped still give the same token.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from ppdm.client.study_key import KEY_BYTES, StudyKey
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import quoted
from ppdm.common.basics.text import counted
from ppdm.common.data.cells import Texts
from ppdm.common.data.table import Flags, Positions
from ppdm.common.model.match_keys import MIN_FIELDS, Cut, MatchKey, kind_of, match_keys
from ppdm.secure.keyed_hashes import blake2b_digests

_CUT_LENGTHS = {"birth_date": 4, "given_name": 2, "surname": 2, "postcode": 2, "other": 3}
_MAX_SHARING, _MAX_SHARING_IF_CUT, _FEW_PEOPLE = 0.005, 0.001, 4
"""Keys with a field cut short are many, and each finds few people, so each may risk less."""
_MAX_DUPLICATES = 0.02
_MAX_SHARING_ALL_FIELDS = 0.1


class MatchTokens:
    def __init__(self, key: StudyKey, fields: Mapping[str, Texts]) -> None:
        """`fields` are normalised, and in the order of `match_on`."""
        self._key, self._fields = key, fields
        self._hashes = cache(self._hashes_of)

    def each_key(self, party: str, order: Positions) -> Iterator[NDArray[np.uint64]]:
        """The tokens of these rows, for one key after another.

        Where a person has no key to send, a random token stands in. So the aggregator sees
        neither how common a name is, nor whose fields are missing.
        """
        keys = match_keys(list(self._fields))
        secret = self._key.keystream("match key cipher", 0, KEY_BYTES)
        cipher = Cipher(algorithms.AES(secret), modes.ECB()).encryptor()
        blocks = np.empty((len(order), 2), "<u8")
        for number, (key, is_sent) in enumerate(zip(keys, self._sent(keys), strict=True)):
            blocks[:, 0], blocks[:, 1] = self._sums(key)[order], number
            tokens = np.frombuffer(cipher.update(blocks.tobytes()), "<u8")[::2]
            filler = self._key.keystream(f"match key filler {party}", number, tokens.nbytes)
            yield np.where(is_sent[order], tokens, np.frombuffer(filler, "<u8"))

    def sharing(self, key: MatchKey) -> tuple[Flags, Flags]:
        """Who has all of this key's fields, and who of them shares it with someone else."""
        has_key = np.logical_and.reduce([self._fields[field].codes >= 0 for field, _ in key])
        sums = self._sums(key)[has_key]
        ordered = np.sort(sums)
        repeated = ordered[1:][ordered[1:] == ordered[:-1]]
        is_shared = np.zeros(len(has_key), bool)
        if len(repeated):
            is_shared[has_key] = pc.is_in(sums, pa.array(repeated)).to_numpy(zero_copy_only=False)
        return has_key, is_shared

    def _sent(self, keys: tuple[MatchKey, ...]) -> list[Flags]:
        """For each key, the people for whom it leaves: those who have it to themselves.

        A weaker key that many of the party's own people share, as a household shares a surname and
        an address, would as often link a person to someone else. It is sent for nobody.
        """
        sent, rates, holders = [], [], []
        for key in keys:
            has_key, is_shared = self.sharing(key)
            sent.append(has_key & ~is_shared)
            holders.append(int(has_key.sum()))
            rates.append(is_shared.sum() / max(holders[-1], 1))
        # People who are in the table twice share even the most telling key.
        usual = [rate for rate, n in zip(rates, holders, strict=True) if n >= max(holders) / 2]
        duplicates = min([*usual[1:], _MAX_DUPLICATES])
        for number in range(1, len(keys)):
            by_chance = _FEW_PEOPLE / max(holders[number], 1)
            is_cut = any(cut != "whole" for _, cut in keys[number])
            most = _MAX_SHARING_IF_CUT if is_cut else _MAX_SHARING
            if rates[number] > most + by_chance + 2 * duplicates:
                sent[number][:] = False
        return sent

    def _sums(self, key: MatchKey) -> NDArray[np.uint64]:
        return np.asarray(sum(self._hashes(field, cut) for field, cut in key), np.uint64)

    def _hashes_of(self, field: str, cut: Cut) -> NDArray[np.uint64]:
        column, length = self._fields[field], _CUT_LENGTHS[kind_of(field)]
        if cut != "whole":
            span = (0, length) if cut == "start" else (-length,)
            column = column.respelled(pc.utf8_slice_codeunits(column.spellings, *span))
        secret = self._key.keystream("match fields", 0, KEY_BYTES)
        digests = blake2b_digests(secret, f"{cut} ".encode(), column.spellings, 8)
        return column.per_row(digests.view("<u8").ravel(), 0)


def check_matchable(fields: Mapping[str, Texts]) -> list[str]:
    """Refuse fields that cannot tell this party's people apart. The result is any warning."""
    codes = np.stack([column.codes for column in fields.values()])
    has_keys = np.count_nonzero(codes >= 0, axis=0) >= MIN_FIELDS
    if not has_keys.any():
        raise InputError(
            f"Nobody has {MIN_FIELDS} of the fields {quoted(fields)}, so nobody could be matched. "
            "Check --match and --missing."
        )
    groups = np.zeros(int(has_keys.sum()), np.int64)
    for own in codes[:, has_keys]:
        groups = np.unique((groups << 32) + own + 1, return_inverse=True)[1]
    alike = int(np.count_nonzero(np.bincount(groups)[groups] > 1))
    if alike > _FEW_PEOPLE + _MAX_SHARING_ALL_FIELDS * len(groups):
        raise InputError(
            f"{alike:,} of {len(has_keys):,} rows agree with another on all of {quoted(fields)}. "
            "If each row is an event, give --per-person. If they are different people, the study "
            "needs more fields in match_on, or it would link the wrong ones."
        )
    causes = {
        f"fewer than {MIN_FIELDS} of the fields": len(has_keys) - len(groups),
        "the same fields as another row": alike,
    }
    return [
        f"{counted(rows, 'row')} cannot be matched, having {cause}."
        for cause, rows in causes.items()
        if rows
    ]
