"""Which match keys a study's `match_on` gives. Every side must derive the same list.

Each is three or more fields, so that an error in one field spoils only some of them. Each also
says something of the given name, which is all that tells twins apart.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, TypeAlias

MIN_FIELDS, MAX_FIELDS = 3, 8
_FIELDS_CUT = 4
_LETTERS_TRIED = 10

FieldKind: TypeAlias = Literal["birth_date", "given_name", "surname", "postcode", "other"]
Cut: TypeAlias = Literal["whole", "start", "end", "absent", "present"] | int
"""What a key takes of a field. A number n is the field less its nth letter, and 0 less none."""
MatchKey: TypeAlias = tuple[tuple[str, Cut], ...]

_NAMES: dict[FieldKind, str] = {
    "birth_date": r".*(birth(date|dt|day)|dateofbirth|dob|geburtsdatum|datedenaissance)|born",
    "given_name": r".*((given|first|fore|christian|vor)(name|nm)|fname|prenom|voornaam).*"
    r"|(patient|pt|name)?(given|first)|nombre|nome",
    "surname": r".*(sur|last|family)name",
    "postcode": r".*(post|postal|zip)code|zip",
    "other": r".*",
}
"""In the order of how much each says about one person rather than their household."""


@dataclass(frozen=True)
class KeyGroup:
    """Keys that differ only in what they take of the given name. Any may equal any other."""

    fields: MatchKey
    name: str | None = None
    name_cuts: tuple[Cut, ...] = ()

    @property
    def keys(self) -> list[MatchKey]:
        if self.name is None:
            return [self.fields]
        return [((self.name, cut), *self.fields) for cut in self.name_cuts]

    @property
    def is_nameless(self) -> bool:
        return "absent" in self.name_cuts


def kind_of(field: str) -> FieldKind:
    return next(kind for kind, pattern in _NAMES.items() if re.fullmatch(pattern, _letters(field)))


def name_field(match_on: Sequence[str]) -> str | None:
    """The person's own given name, or else their whole name."""
    given = [field for field in match_on if kind_of(field) == "given_name"]
    whole = [f for f in match_on if re.fullmatch("(full|patient|person|member)*name", _letters(f))]
    return min(given or whole, key=len, default=None)


def match_keys(match_on: Sequence[str]) -> list[MatchKey]:
    """A party sends everyone's token for each."""
    return [key for group in key_groups(match_on) for key in group.keys]


def key_groups(match_on: Sequence[str]) -> list[KeyGroup]:
    """The strongest first, which is the full key. Those that lack the given name are last."""
    name, kinds = name_field(match_on), list(_NAMES)
    fields = sorted(match_on, key=lambda f: kinds.index("given_name" if f == name else kind_of(f)))
    sizes = [size for size in (len(fields), len(fields) - 1, MIN_FIELDS) if size >= MIN_FIELDS]
    subsets = [subset for size in dict.fromkeys(sizes) for subset in combinations(fields, size)]
    named = [subset for subset in subsets if name is None or name in subset]
    groups = [KeyGroup(_key(subset)) for subset in named]
    # Each way of cutting each field would take hundreds of keys, so only the first four get that.
    for subset in (subset for subset in named if len(subset) == MIN_FIELDS):
        others = [field for field in subset if field != name]
        if set(subset) <= set(fields[:_FIELDS_CUT]):
            if name:
                groups.append(KeyGroup(_key(others), name, tuple(range(_LETTERS_TRIED + 1))))
            for field in others:
                groups += [KeyGroup(_key(subset, [field], cut)) for cut in ("start", "end")]
        else:
            words = [field for field in others if kind_of(field) not in ("birth_date", "postcode")]
            groups.append(KeyGroup(_key(subset, words, "start")))
    groups += [KeyGroup(_key(s), name, ("absent", "present")) for s in subsets if s not in named]
    return list(dict.fromkeys(groups))


def _key(fields: Sequence[str], shortened: Sequence[str] = (), cut: Cut = "whole") -> MatchKey:
    return tuple((field, cut if field in shortened else "whole") for field in fields)


def _letters(field: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", field.casefold()))
