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
import pyarrow.compute as pc

from ppdm.common.data.cells import Texts, flags, matches
from ppdm.readers.cells.dates import DATE_IN_OTHER_FORM
from ppdm.readers.cells.numerals import Numerals
from ppdm.readers.cells.plain_numbers import has_two_spellings
from ppdm.readers.inference.notes import ColumnNotes

_CODE_HEADING = re.compile(
    r"(?i:zip|postal|code|icd|diag|phone|(\b|_)(id|dx\d*|plz|tel|no|nr)(\b|_))|[a-z]I[Dd]$"
)


def are_codes(texts: Texts, numerals: Numerals, notes: ColumnNotes) -> bool:
    """Digits that would lose something as a number: 007, +4930123456, or 19 of them."""
    spellings, named_so = texts.spellings, bool(_CODE_HEADING.search(notes.name))
    unsigned = pc.ascii_ltrim(spellings, "-+")
    digits, lengths = flags(pc.ascii_is_decimal(unsigned)), pc.binary_length(unsigned).to_numpy()
    are_whole = not (numerals.either & ~digits).any()
    most = np.where(flags(pc.starts_with(spellings, "+")), 7, 15)
    if are_whole and (digits & (lengths > most)).any():
        notes.warn("has too many digits for a quantity, and is kept as text.")
        return True
    if not are_whole and texts.decimal is None and has_two_spellings(spellings):
        if named_so:
            notes.warn("has codes that would merge as numbers, so it is kept as text.")
            return True
        notes.warn(
            "writes one number in two ways, as in 1.1 and 1.10. If these are different codes, "
            f"give --categorical {notes.name!r}."
        )
    if not (padded := matches(spellings, r"0\d+" if are_whole else r"0\d+\.\d+")).any():
        return False
    values = numerals.values(".")[numerals.fits["."]]
    if are_whole:  # Quantities repeat, unlike IDs, and leave room in their field, unlike postcodes.
        roomy = matches(spellings.filter(digits), r"\d\d?|00\d+").mean() > 0.5
        is_quantity = roomy and digits.sum() <= texts.counts().sum() / 2
    else:  # An amount padded to 0038.90, as against the month 01.2020.
        is_quantity = not matches(spellings, DATE_IN_OTHER_FORM).all()
    found = f"has leading zeros ({notes.first(texts, padded)})"
    if named_so or not is_quantity or len(np.unique(values)) < len(values):
        notes.warn(f"{found}, so it is kept as text.")
        return True
    notes.warn(
        f"{found} and is read as numbers. If they are codes, give --categorical {notes.name!r}."
    )
    return False


def without_point_zero(name: str, texts: Texts) -> Texts:
    """1.0 is how some programs write 1. But among codes, 250.0 is not 250."""
    whole = r"(-?\d+)\.0"
    bare = texts.respelled(pc.replace_substring_regex(texts.spellings, f"^{whole}$", r"\1"))
    if len(bare.spellings) == len(texts.spellings) and not has_two_spellings(texts.spellings):
        return bare
    are_codes = _CODE_HEADING.search(name) or matches(bare.spellings, r".*\d\.\d+").any()
    return texts if are_codes else bare
