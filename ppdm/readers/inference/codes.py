"""Tell codes from quantities in a column that is all numerals. Either reading comes with a warning.

| The column holds                                    | It is                                  |
| Whole numbers of 16 digits or more, or +4930123456  | text                                   |
| Leading zeros, as in 007                            | text                                   |
| ... on values that repeat and are mostly padding    | numbers, unless two spellings would    |
| ... or before a point, as in 038.9                  | merge, or the heading suggests a code  |
| Both 345.1 and 345.10                               | text only if the heading suggests that |
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.common.data.cells import Texts, flags, matches
from ppdm.common.data.table import Flags, Positions
from ppdm.readers.cells.dates import DATE_IN_OTHER_FORM
from ppdm.readers.cells.numerals import Numerals
from ppdm.readers.cells.places import place
from ppdm.readers.cells.plain import has_two_spellings

_CODE_HEADING = re.compile(
    r"(?i:zip|postal|code|icd|diag|phone|(\b|_)(id|dx\d*|plz|tel|no|nr)(\b|_))|[a-z]I[Dd]$"
)


class CodeCheck:
    def __init__(
        self, name: str, texts: Texts, numerals: Numerals, lines: Positions | None
    ) -> None:
        self._name, self._texts, self._numerals, self._lines = name, texts, numerals, lines
        self.warnings: list[str] = []

    def are_codes(self) -> bool:
        """Digits that would lose something as a number: 007, +4930123456, or 19 of them."""
        spellings = self._texts.spellings
        digits = flags(pc.ascii_is_decimal(pc.ascii_ltrim(spellings, "-+")))
        if (self._numerals.either & ~digits).any():
            return self._are_dotted_codes()
        lengths = pc.binary_length(pc.ascii_ltrim(spellings, "-+")).to_numpy()
        if (digits & (lengths >= np.where(flags(pc.starts_with(spellings, "+")), 8, 16))).any():
            self.warnings.append(
                f"Column {self._name!r} has too many digits for a quantity, and is kept as text."
            )
            return True
        padded = digits & (lengths > 1) & flags(pc.starts_with(spellings, "0"))
        if not padded.any():
            return False
        return self._keeps_zeros(padded, self._is_padded_quantity(spellings.filter(digits)))

    def _are_dotted_codes(self) -> bool:
        """The diagnosis 038.9 and the month 01.2020, as against an amount padded to 0038.90."""
        spellings = self._texts.spellings
        if self._texts.decimal is None and has_two_spellings(spellings):
            if _CODE_HEADING.search(self._name):
                self.warnings.append(
                    f"Column {self._name!r} has codes that would merge as numbers, so it is kept "
                    "as text."
                )
                return True
            self.warnings.append(
                f"Column {self._name!r} writes one number in two ways, as in 1.1 and 1.10. If "
                f"these are different codes, give --categorical {self._name!r}."
            )
        if not pc.any(pc.starts_with(spellings, "0")).as_py():
            return False
        if not (padded := matches(spellings, r"0\d+\.\d+")).any():
            return False
        values = self._numerals.values(".")
        values = values[~np.isnan(values)]
        merge = len(np.unique(values)) < len(values)
        months = matches(spellings, DATE_IN_OTHER_FORM).all()
        return self._keeps_zeros(padded, not (merge or months or _CODE_HEADING.search(self._name)))

    def _keeps_zeros(self, padded: Flags, is_quantity: bool) -> bool:
        where = place(self._lines, [self._texts.first_row(padded)])
        if is_quantity:
            self.warnings.append(
                f"Column {self._name!r} has leading zeros ({where}) and is read as "
                f"numbers. If they are codes, give --categorical {self._name!r}."
            )
            return False
        self.warnings.append(
            f"Column {self._name!r} has leading zeros ({where}), so it is kept as text."
        )
        return True

    def _is_padded_quantity(self, digits: pa.Array) -> bool:
        """Values repeat, unlike IDs, and are far shorter than their field, unlike postcodes."""
        if len(digits) > self._texts.counts().sum() / 2:
            return False
        distinct = len(pc.unique(digits.cast(pa.float64()))) == len(digits)
        roomy = matches(digits, r"\d\d?|00\d+").mean() > 0.5
        return bool(distinct and roomy and not _CODE_HEADING.search(self._name))


def without_point_zero(name: str, texts: Texts) -> Texts:
    """1.0 is how some programs write 1. But among codes, 250.0 is not 250."""
    whole = r"(-?\d+)\.0"
    bare = texts.respelled(pc.replace_substring_regex(texts.spellings, f"^{whole}$", r"\1"))
    if len(bare.spellings) == len(texts.spellings) and not has_two_spellings(texts.spellings):
        return bare
    are_codes = _CODE_HEADING.search(name) or matches(bare.spellings, r".*\d\.\d+").any()
    return texts if are_codes else bare
