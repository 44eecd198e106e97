"""What a party's IDs look like, so that a failed matching can be explained without showing one."""

from __future__ import annotations

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import NonNegativeInt

from ppdm.common.basics.frozen import Frozen

Trait = Literal[
    "digits", "capital letters", "small letters", "spaces", "punctuation", "leading zeros"
]
_PATTERNS: dict[Trait, str] = {
    "digits": "[0-9]",
    "capital letters": r"\p{Lu}",
    "small letters": r"\p{Ll}",
    "spaces": r"\s",
    "punctuation": r"[^\pL\pN\pM\s]",
    "leading zeros": "^0[0-9]",
}
_SAMPLE = 20_000
_MIN_PEOPLE, _MIN_SHARE = 10, 0.02


class IdForm(Frozen):
    shortest: NonNegativeInt
    longest: NonNegativeInt
    traits: tuple[Trait, ...]

    @classmethod
    def of(cls, ids: pa.Array) -> IdForm | None:
        """Only what many IDs have in common, so a short list has no form."""
        if len(ids) < 2 * _MIN_PEOPLE:
            return None
        ids = ids.take(np.arange(0, len(ids), -(-len(ids) // _SAMPLE)))
        many = max(_MIN_PEOPLE, int(_MIN_SHARE * len(ids)))
        lengths = np.sort(pc.utf8_length(ids).to_numpy())
        traits = [
            trait
            for trait, pattern in _PATTERNS.items()
            if pc.sum(pc.match_substring_regex(ids, pattern)).as_py() >= many
        ]
        return cls(shortest=lengths[many - 1], longest=lengths[-many], traits=traits)

    def __str__(self) -> str:
        length = " to ".join(map(str, dict.fromkeys((self.shortest, self.longest))))
        return f"{length} characters long ({', '.join(self.traits) or 'of another script'})"
