"""Which match keys a study's `match_on` gives. Every side must derive the same list.

Each is three or more fields, so that an error in one field spoils only some of them.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import combinations
from typing import Literal, TypeAlias

MIN_FIELDS, MAX_FIELDS = 3, 8
_FIELDS_CUT = 4

FieldKind: TypeAlias = Literal["birth_date", "given_name", "surname", "postcode", "other"]
Cut: TypeAlias = Literal["whole", "start", "end"]
MatchKey: TypeAlias = tuple[tuple[str, Cut], ...]

_NAMES: dict[FieldKind, str] = {
    "birth_date": r".*(birthdate|dateofbirth|birthday)|dob|born",
    "given_name": r".*(given|first|fore)names?",
    "surname": r".*(sur|last|family)name",
    "postcode": r".*(post|postal|zip)code|zip",
    "other": r".*",
}
"""In the order of how much each says about one person rather than their household."""


def kind_of(field: str) -> FieldKind:
    letters = re.sub(r"[\W_]", "", field.casefold())
    return next(kind for kind, pattern in _NAMES.items() if re.fullmatch(pattern, letters))


def match_keys(match_on: Sequence[str]) -> tuple[MatchKey, ...]:
    """The strongest first, which is the full key."""
    if not match_on:
        return ()
    fields = sorted(match_on, key=lambda field: list(_NAMES).index(kind_of(field)))
    sizes = [size for size in (len(fields), len(fields) - 1, MIN_FIELDS) if size >= MIN_FIELDS]
    keys = [_key(subset) for size in sizes for subset in combinations(fields, size)]
    # Each way of cutting each field would take hundreds of keys, so only the first four get that.
    core = fields[:_FIELDS_CUT]
    names = [field for field in core if kind_of(field) in ("given_name", "surname")]
    cuts: tuple[Cut, ...] = ("start", "end")
    keys += [_key(core, names, cut) for cut in cuts]
    for subset in combinations(core, MIN_FIELDS):
        keys += [_key(subset, [field], cut) for field in subset for cut in cuts]
    for subset in combinations(fields, MIN_FIELDS):
        if not set(subset) <= set(core):
            words = [field for field in subset if kind_of(field) not in ("birth_date", "postcode")]
            keys.append(_key(subset, words, "start"))
    return tuple(dict.fromkeys(keys))


def _key(fields: Sequence[str], shortened: Sequence[str] = (), cut: Cut = "whole") -> MatchKey:
    return tuple((field, cut if field in shortened else "whole") for field in fields)
