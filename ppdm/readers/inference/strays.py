"""Tell a column of values with a few stray words from a column of categories."""

import numpy as np

from ppdm.common.basics.text import counted
from ppdm.common.data.cells import Texts
from ppdm.common.data.table import Flags
from ppdm.readers.inference.notes import ColumnNotes

FEW = 10


def are_most(texts: Texts, values: Flags) -> bool:
    """Whether the other spellings are stray words, and not categories as in 1, 2, 3, "more"."""
    if values.all() or not values.any():
        return bool(values.all())
    counts = texts.counts()
    fitting, words = counts[values].sum(), counts[~values].sum()
    if values.sum() > FEW:
        return bool(fitting >= words or ((~values).sum() <= 3 and values.sum() > 2 * FEW))
    return bool(fitting >= words and (words < 5 or words < fitting / 20))


def refuse_strays(
    texts: Texts, values: Flags, kind: str, flag: str, notes: ColumnNotes, *, is_laid_out: bool
) -> None:
    if values.all():
        return
    strays, remedy = texts.per_row(~values, False), ""
    rows = np.flatnonzero(strays)
    if is_laid_out and notes.lines is not None and len(rows) <= FEW:  # They may be remarks.
        lines = notes.lines[rows]
        remedy = f" If that is no person's row, give --skip-lines {','.join(map(str, lines))}."
        if rows[0] >= len(texts) - FEW and rows[0] > len(texts) / 2:
            remedy = f" If the table ends above that, give --last-row {lines[0] - 1}."
    raise notes.refusal(
        f"holds {kind}, but something else in {counted(len(rows), 'cell')}: {notes.at(strays)}. "
        f"Correct that, name its text with --missing if it means missing, check {flag}, or give "
        f"--categorical {notes.name!r}.{remedy}"
    )
