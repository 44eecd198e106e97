"""Lists of people, such as those who opted out, and how their IDs are recognised in a table."""

from __future__ import annotations

import csv
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ppdm.common.basics.decoding import decoded
from ppdm.common.basics.errors import InputError
from ppdm.common.data.cells import flags
from ppdm.common.data.table import Flags
from ppdm.readers.cells.normalization import tidy, tidy_text, unguarded

# From seven digits on. In a shorter one, such as a household's 1-23 and 12-3, the marks matter.
_GROUPED_DIGITS = r"^[ ./()+-]*([0-9][ ./()+-]*){7,}$"


def read_id_list(path: Path) -> pa.Array:
    """One ID to a line."""
    text = decoded(path.read_bytes(), path)
    ids = []
    for number, line in enumerate(map(tidy_text, re.split(r"\r\n|\r|\n", text)), 1):
        if re.search(r"[,;\t]", line.rstrip(",;")) or line.startswith('"'):
            line = _only_field(line, f"Line {number} of {path}")
        if line := line.rstrip(",;"):
            ids.append(line)
    return pa.array(ids, pa.large_string())


def _only_field(line: str, where: str) -> str:
    """A row of a wider table would match nobody, and nobody would notice."""
    for delimiter in ",;\t":
        try:
            fields = list(filter(None, next(csv.reader([line], delimiter=delimiter, strict=True))))
        except csv.Error:
            continue
        if len(fields) > 1:
            break
        if line.startswith('"'):
            return "".join(fields)
    raise InputError(
        f"{where} holds more than one ID. Keep one to a line, in quotes if it has a comma."
    )


def loosely(ids: pa.Array) -> pa.Array:
    """Studies match IDs in different ways, so take one form that forgives nearly all of them."""
    ids = unguarded(tidy(ids.cast(pa.large_string()).fill_null("")))
    if not pc.all(pc.ascii_is_decimal(ids)).as_py():
        ids = pc.replace_substring(pc.replace_substring(pc.utf8_lower(ids), "ß", "ss"), "ς", "σ")
        ids = pc.replace_substring_regex(ids, r"^\+?(-?)0*([0-9]+)([.,]0{1,2})?$", r"\1\2")
        grouped = pc.match_substring_regex(ids, _GROUPED_DIGITS)
        digits = pc.replace_substring_regex(ids.filter(grouped), "[^0-9]", "")
        ids = pc.replace_with_mask(ids, grouped, digits)
    return pc.utf8_ltrim(ids, "0")


def by_digits(ids: pa.Array) -> pa.Array:
    """As id_matching = "digits" has them. Elsewhere A-12 and B-12 are two people."""
    ids = tidy(ids.cast(pa.large_string()).fill_null(""))
    whole = pc.replace_substring_regex(ids, r"^([0-9]+)\.0$", r"\1")
    digits = pc.replace_substring_regex(whole, r"\P{Nd}+", "")
    return pc.if_else(pc.equal(digits, ""), ids, digits)


def listed(ids: pa.Array, people: pa.Array) -> Flags:
    """Which of these IDs are among the people."""
    return flags(pc.is_in(loosely(ids), loosely(people)))
