"""What a party's IDs look like, so that a faulty matching is explained without showing one."""

from __future__ import annotations

from collections import Counter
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
    """Its lengths and traits are what many IDs have in common, so a short list has none."""

    shortest: NonNegativeInt = 0
    longest: NonNegativeInt = 0
    traits: tuple[Trait, ...] = ()
    fewest_digits: NonNegativeInt = 0
    """Of the IDs that are a number, after any usual prefix. 0 if few are."""
    padded_to: NonNegativeInt = 0
    """The most digits of such a number with a leading zero."""

    @classmethod
    def of(cls, ids: pa.Array) -> IdForm:
        sample, form = ids.take(np.arange(0, len(ids), len(ids) // _SAMPLE + 1)), cls()
        if len(numbers := _numbers(ids, sample)) > len(ids) / 2:
            lengths = pc.binary_length(numbers)
            padded = lengths.filter(pc.starts_with(numbers, "0")).to_numpy()
            width = padded[padded > 1].max(initial=0)
            form = cls(fewest_digits=pc.min(lengths).as_py(), padded_to=width)
        if len(sample) < 2 * _MIN_PEOPLE:
            return form
        many = max(_MIN_PEOPLE, int(_MIN_SHARE * len(sample)))
        lengths = np.sort(pc.utf8_length(sample).to_numpy())
        traits = [
            trait
            for trait, pattern in _PATTERNS.items()
            if pc.sum(pc.match_substring_regex(sample, pattern)).as_py() >= many
        ]
        return form.replace(shortest=lengths[many - 1], longest=lengths[-many], traits=traits)

    def lacks_zeros_of(self, other: IdForm) -> bool:
        """Whether it has numbers that are shorter than the other pads its own to."""
        # One stray short ID at the other party must not hide its usual width.
        is_usual = "leading zeros" in other.traits and not self.padded_to
        return 0 < self.fewest_digits < other.padded_to and (
            is_usual or self.fewest_digits < other.fewest_digits
        )

    def __str__(self) -> str:
        length = " to ".join(map(str, dict.fromkeys((self.shortest, self.longest))))
        return f"{length} characters long ({', '.join(self.traits) or 'of another script'})"


def _numbers(ids: pa.Array, sample: pa.Array) -> pa.Array:
    if pc.all(pc.ascii_is_decimal(ids)).as_py() is not False:
        return ids
    prefixes = Counter(pc.replace_substring_regex(sample, "[0-9].*", "").to_pylist())
    prefix = prefixes.most_common(1)[0][0]
    rest = pc.utf8_slice_codeunits(ids.filter(pc.starts_with(ids, prefix)), len(prefix))
    rest = pc.replace_substring_regex(rest, r"\.0$|[ -]", "")
    return rest.filter(pc.ascii_is_decimal(rest))
