"""Values of a match field that strangers share, and that so say little of who someone is.

They are kept, unlike missing values: Baby Girl is not Baby Boy, and some were born on 1970-01-01.
"""

import numpy as np
import pyarrow.compute as pc

from ppdm.common.data.cells import Texts, matches
from ppdm.common.data.table import Flags
from ppdm.common.model.match_keys import kind_of

_WORDS = (
    r"(baby|newborn|unknown|unnamed).*|(infant|boy|girl|(fe)?male|test|patient)+(of.*)?"
    r"|(twin|triplet)([abc123]|i+|one|two|boy|girl)?"
    r"|b[bg]|na|doe|0|9{4,}|zz99.*|nfa|nofixed.*|homeless"
)
_DATES = "700101|691231|600101|000101"
"""Where Unix, west of Greenwich too, SAS and a two-digit year start counting."""
_MIN_PEOPLE, _TIMES_COMMONER, _RANK = 5, 5, 10


def is_placeholder(field: str, column: Texts) -> Flags:
    """`column` is normalised."""
    found = column.per_row(matches(column.spellings, _WORDS), False)
    is_date = matches(column.spellings, r"\d\d(0[1-9]|1[0-2])[0-3]\d")
    if kind_of(field) == "postcode" or is_date.sum() <= len(is_date) / 2:
        return found
    # Births spread evenly, unlike names. 1 January of any year often stands for an unknown day.
    days = column.respelled(pc.utf8_slice_codeunits(column.spellings, -4))
    found |= column.per_row(matches(column.spellings, _DATES), False)
    found |= is_too_common(column) | is_too_common(days)
    return found


def is_too_common(column: Texts) -> Flags:
    """Whose value is far commoner than the tenth commonest. A field such as sex has none."""
    counts = column.counts()
    usual = np.sort(counts)[-_RANK] if len(counts) >= _RANK else len(column)
    return column.per_row(counts >= max(_MIN_PEOPLE, _TIMES_COMMONER * usual), False)
