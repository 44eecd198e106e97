"""A party's tokens for each match key.

A token is AES of its key group's number and the sum of its fields' keyed hashes. A sum has no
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

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import quoted
from ppdm.common.basics.text import counted
from ppdm.common.data.cells import Texts, flags, matches
from ppdm.common.data.table import Flags, Positions
from ppdm.common.model.match_keys import MIN_FIELDS, Cut, KeyGroup, key_groups, kind_of, name_field
from ppdm.readers.people.placeholders import is_placeholder, is_too_common
from ppdm.secure.keyed_hashes import blake2b_digests
from ppdm.secure.keys import KEY_BYTES, StudyKey

_CUT_LENGTHS = {"birth_date": 4, "given_name": 2, "surname": 2, "postcode": 2, "other": 3}
_MAX_SHARING, _MAX_SHARING_IF_CUT, _FEW_PEOPLE = 0.005, 0.001, 4
"""Keys with a field cut short are many, and each finds few people, so each may risk less."""
_MIN_LETTERS_LEFT = 3
_MAX_DUPLICATES = 0.02
_MAX_SHARING_ALL_FIELDS = 0.1


class MatchTokens:
    def __init__(self, key: StudyKey, fields: Mapping[str, Texts]) -> None:
        """`fields` are normalised, and in the order of `match_on`."""
        self._key, self._fields = key, fields
        self._hashes = cache(self._hashes_of)
        self._is_real = {field: _is_real(field, column) for field, column in fields.items()}
        self._is_telling = {f: self._is_real[f] & ~is_too_common(c) for f, c in fields.items()}

    def each_key(self, party: str, order: Positions) -> Iterator[NDArray[np.uint64]]:
        """The tokens of these rows, for one key after another.

        Where a person has no key to send, a random token stands in. So the aggregator sees
        neither how common a name is, nor whose fields are missing.
        """
        groups = key_groups(list(self._fields))
        secret = self._key.keystream("match key cipher", 0, KEY_BYTES)
        cipher = Cipher(algorithms.AES(secret), modes.ECB()).encryptor()
        blocks = np.empty((len(order), 2), "<u8")
        for number, (group, sent) in enumerate(zip(groups, self._sent(groups), strict=True)):
            for place, sums in enumerate(self._sums(group)):
                blocks[:, 0], blocks[:, 1] = sums[order], number
                tokens = np.frombuffer(cipher.update(blocks.tobytes()), "<u8")[::2]
                filler = self._key.keystream(f"match filler {place} {party}", number, tokens.nbytes)
                yield np.where(sent[place, order], tokens, np.frombuffer(filler, "<u8"))

    def _sent(self, groups: list[KeyGroup]) -> list[Flags]:
        """By group, key and person, whether it leaves: only if they have it to themselves.

        A weaker key that many of the party's own people share, as a household shares a surname and
        an address, would as often link a person to someone else. It is sent for nobody.
        """
        sent, rates, holders = [], [], []
        for number, group in enumerate(groups):
            has_key = self._holders(group, self._is_telling if number else self._is_real)
            is_shared = np.zeros_like(has_key)
            is_shared[has_key] = _is_repeated(self._sums(group)[has_key])
            sent.append(has_key & ~is_shared)
            holders.append(int(has_key.any(axis=0).sum()))
            rates.append(is_shared.any(axis=0).sum() / max(holders[-1], 1))
        # People who are in the table twice share even the most telling key.
        usual = [rate for rate, n in zip(rates, holders, strict=True) if n >= max(holders) / 2]
        duplicates = min([*usual[1:], _MAX_DUPLICATES])
        for number in range(1, len(groups)):
            by_chance = _FEW_PEOPLE / max(holders[number], 1)
            is_cut = any(cut != "whole" for _, cut in groups[number].fields)
            most = _MAX_SHARING_IF_CUT if is_cut else _MAX_SHARING
            if rates[number] > most + by_chance + 2 * duplicates:
                sent[number][:] = False
        return sent

    def _holders(self, group: KeyGroup, counts: Mapping[str, Flags]) -> Flags:
        """By key, who has each of its fields, and enough of them that count."""
        rows = []
        for key in group.keys:
            enough = sum(counts[f] for f, cut in key if cut not in ("absent", "present"))
            has_all = np.logical_and.reduce([self._hashes(*part) != 0 for part in key])
            rows.append(has_all & (enough >= MIN_FIELDS))
        return np.stack(rows)

    def _sums(self, group: KeyGroup) -> NDArray[np.uint64]:
        return np.array([sum(self._hashes(*part) for part in key) for key in group.keys], np.uint64)

    def _hashes_of(self, field: str, cut: Cut) -> NDArray[np.uint64]:
        """0 for a person who has no such part."""
        column, length = self._fields[field], _CUT_LENGTHS[kind_of(field)]
        if cut in ("absent", "present"):  # Alike, so that the two keys can equal each other.
            return np.asarray((column.codes >= 0) == (cut == "present"), np.uint64)
        if isinstance(cut, int):
            column, cut = _less_a_letter(column, cut), "whole"
        elif cut != "whole":
            span = (0, length) if cut == "start" else (-length,)
            column = column.respelled(pc.utf8_slice_codeunits(column.spellings, *span))
        secret = self._key.keystream("match fields", 0, KEY_BYTES)
        digests = blake2b_digests(secret, f"{cut} ".encode(), column.spellings, 8)
        return column.per_row(digests.view("<u8").ravel(), 0)


def _less_a_letter(names: Texts, letter: int) -> Texts:
    """Two names that differ by one slip are equal when each has lost at most one letter."""
    if not letter:
        return names
    whole = names.spellings
    less = pc.utf8_replace_slice(whole, letter - 1, letter, "")
    is_void = pc.utf8_length(whole).to_numpy() < max(letter, _MIN_LETTERS_LEFT + 1)
    # A last "a" is no slip: Maria and Mario, or Paula and Paul, are sister and brother.
    is_void |= matches(whole, f".{{{letter - 1}}}a")
    if letter > 1:  # Of a double letter, only the first is tried.
        is_void |= flags(pc.equal(less, pc.utf8_replace_slice(whole, letter - 2, letter - 1, "")))
    return names.respelled(less, missing=is_void)


def _is_real(field: str, column: Texts) -> Flags:
    return (column.codes >= 0) & ~is_placeholder(field, column)


def _is_repeated(sums: NDArray[np.uint64]) -> Flags:
    ordered = np.sort(sums)
    return flags(pc.is_in(sums, pa.array(ordered[1:][ordered[1:] == ordered[:-1]])))


def check_matchable(fields: Mapping[str, Texts]) -> list[str]:
    """Refuse fields that cannot tell this party's people apart. The result is any warning."""
    codes = np.stack([column.codes for column in fields.values()])
    has_keys = np.sum([_is_real(*each) for each in fields.items()], axis=0) >= MIN_FIELDS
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
        f"fewer than {MIN_FIELDS} of the fields, placeholders aside": len(has_keys) - len(groups),
        "the same fields as another row": alike,
    }
    warnings = [
        f"{counted(rows, 'row')} cannot be matched, having {cause}."
        for cause, rows in causes.items()
        if rows
    ]
    if name_field(list(fields)) is None:
        warnings.append("No field of match_on is called given_name, so twins may be linked.")
    return warnings
