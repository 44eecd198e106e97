"""Warn where a column's words may not mean what they are read as."""

import numpy as np
import pyarrow.compute as pc

from ppdm.common.basics.names import quoted
from ppdm.common.data.cells import Texts, flags
from ppdm.readers.cells.missing_values import one_of
from ppdm.readers.cells.places import place
from ppdm.readers.inference.notes import ColumnNotes

_MAX_COMPARED = 10_000
_MAX_CLASSES = 20


def warn_of_near_twins(texts: Texts, notes: ColumnNotes) -> None:
    """Categories that differ only in case, spacing or a final stop, as when typed by hand."""
    if len(texts.spellings) > _MAX_COMPARED:
        return
    bare = pc.replace_substring_regex(pc.utf8_lower(texts.spellings), r"\s+|[.,;!]+$", "")
    groups = Texts.of(bare)
    # A single letter's case is often meant, as in a genotype.
    twinned = (groups.counts() > 1) & flags(pc.match_substring_regex(groups.spellings, r"\pL\pL"))
    if not twinned.any():
        return
    twins = np.flatnonzero(groups.codes == twinned.argmax())
    rows = sorted(int(np.argmax(texts.codes == twin)) for twin in twins[:_MAX_CLASSES])
    # Only a class that many rows share is spelled out. A rare word could be somebody's name.
    is_class = len(groups.spellings) <= min(_MAX_CLASSES, len(texts) / 3)
    shown = is_class and texts.counts()[twins].sum() >= 3
    which = f"{quoted(texts.spellings.take(twins).to_pylist())} on " if shown else ""
    notes.warn(
        "has categories that differ only in case, spaces or a final stop "
        f"({which}{place(notes.lines, rows)}), which are kept apart. If they are one, spell them "
        "alike."
    )


def warn_of_null_words(cells: Texts, words: Texts, notes: ColumnNotes) -> None:
    """Null is also a place and a surname. It is suspect where it is written like the `words`."""
    suspects = ["Null"]
    if len(words.spellings) > _MAX_CLASSES:
        suspects += ["NULL"] * bool(pc.all(pc.utf8_is_upper(words.spellings)).as_py())
        suspects += ["null", "nan"] * bool(pc.all(pc.utf8_is_lower(words.spellings)).as_py())
    if (found := one_of(cells.spellings, tuple(suspects))).any():
        notes.warn(
            f"has a word like Null ({notes.first(cells, found)}), which is read as a missing "
            "value. If it is a name or a category, give --missing ''."
        )
