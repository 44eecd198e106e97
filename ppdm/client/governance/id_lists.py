"""Lists of people, such as those who opted out, and how their IDs are recognised in a table."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.common.basics.decoding import decoded
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.data.cells import flags, matches
from ppdm.common.data.table import Flags, Positions
from ppdm.common.model.study_config import IdMatching
from ppdm.readers.cells.normalization import tidy, tidy_text, unguarded

# From seven digits on. In a shorter one, such as a household's 1-23 and 12-3, the marks matter.
_GROUPED_DIGITS = r"^[ ./()+-]*([0-9][ ./()+-]*){7,}$"
_SPOILED = re.compile(
    r"\d([.,]\d+e[+-]?|e\+)\d+|[1-9]\d{2,5}0{6,}|##+|#[a-z/]+0?[!?]|#n/a"
    r"|\d\d?-(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)-\d\d",
    re.IGNORECASE,
)
_REMARK = re.compile(r"\d\S*\s.*[^\W\d]{3}|[\x00-\x1f]")
_AS_IT_IS = 'If the line is one ID as it stands, write it as ="ID".'
_MARKS = r"[^\pL\pN\pM]+"
_LONG = 7
"""From here on, where an ID's separators stand makes no other person, as 1-23 and 12-3 are."""
_MOST_WORDS = 6
_EXCEL_DIGITS = 15


def read_id_list(path: Path) -> pa.Array:
    lines = _read_lines(path)
    return lines.filter(pc.not_equal(lines, ""))


def _read_lines(path: Path) -> pa.Array:
    """The ID on each line, or nothing. A line that would silently match nobody is refused."""
    ids = []
    for number, line in enumerate(map(tidy_text, decoded(path.read_bytes(), path).splitlines()), 1):
        line, where = line.strip(",;"), f"Line {number} of {path}"
        if not re.fullmatch(r'="[^"]*"', line):
            if re.search(r'[,;\t]|^"', line) and not _SPOILED.fullmatch(line):
                line = _only_field(line, where)
            if _SPOILED.fullmatch(line):
                raise InputError(
                    f"{where} has an ID that a spreadsheet seems to have rounded or changed. "
                    f"Export the list again, with the IDs as text. {_AS_IT_IS}"
                )
            if _REMARK.search(line):
                raise InputError(f"{where} has more than an ID. Remove the rest. {_AS_IT_IS}")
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


class OptOuts:
    """A list of the site policy's. In doubt, a person is left out or nothing leaves."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            lines = _read_lines(path)
        except (InputError, OSError) as error:
            cause = f"{path}: {error.strerror}." if isinstance(error, OSError) else str(error)
            raise _refusal(cause) from None
        if matches(lines, "").all():
            raise _refusal(f"{path} is empty. If nobody has opted out, write none in it.")
        self._places = np.flatnonzero(~matches(lines, "(?i:none)?"))
        self.ids = lines.take(self._places)

    def among(self, ids: pa.Array, id_matching: IdMatching) -> Flags:
        """Which of a table's IDs are on the list."""
        if not (len(self.ids) and len(ids)):
            return np.zeros(len(ids), bool)
        ids, own = ids.cast(pa.large_string()).fill_null(""), self.ids
        if _has(ids, r"\pN").all() and not _has(own, r"\pN").any():
            raise _refusal(
                f"No line of {self._path} looks like this table's IDs. Check the list and --id. "
                "If nobody has opted out, write none in it."
            )
        joined, own_joined = _joined(ids), _joined(own)
        found = listed(ids, own) | _is_in(_parted(ids), _parted(own)) | _rounded(joined, own)
        found |= _is_in(
            joined, own_joined.filter(pc.greater_equal(pc.utf8_length(own_joined), _LONG))
        )
        if id_matching == "digits":
            found |= listed(by_digits(ids), by_digits(own))
        numbers = own.filter(pc.ascii_is_decimal(loosely(own)))
        if len(numbers) and not flags(pc.ascii_is_decimal(ids)).any():  # It may lack their prefix.
            found |= listed(by_digits(ids), numbers)
        self._check_nobody_hides(ids.filter(~found), joined.filter(~found))
        return found

    def _check_nobody_hides(self, staying: pa.Array, joined: pa.Array) -> None:
        """A line that cannot be one of the table's IDs may yet hold one, among other text."""
        if not len(staying):
            return
        is_plain = matches(self.ids, r'=".*"|[0-9]+[.,]00?')
        doubtful = np.flatnonzero(~is_plain & ~_could_be(self.ids, staying))
        if not len(doubtful):
            return
        lines, hides = self.ids.take(doubtful), np.zeros(len(doubtful), bool)
        for part, line in _parts(lines):
            hides[line[_is_in(_joined(part), joined)]] = True
        # Letters that were read in the wrong encoding.
        if (is_accented := _has(lines, r"[^\x00-\x7f]") & _has(lines, "[0-9A-Za-z]")).any():
            in_ascii = (pc.replace_substring_regex(x, r"[^ -~]+", "?") for x in (lines, staying))
            hides |= is_accented & listed(*in_ascii)
        if hides.any():
            raise _refusal(
                f"Line {self._places[doubtful[hides.argmax()]] + 1} of {self._path} is not like "
                "this table's IDs, but seems to hold one. Keep one ID to a line, with nothing "
                f"else, and save the list as UTF-8. {_AS_IT_IS}"
            )


def _refusal(cause: str) -> PrivacyRefusal:
    return PrivacyRefusal(
        f"The site policy's opt-out list cannot be read, so nothing may leave. {cause}"
    )


def _parted(ids: pa.Array) -> pa.Array:
    """P-0012/3 and p12.3 agree: only a mark between digits counts, and no leading zero."""
    if pc.all(pc.ascii_is_decimal(ids)).as_py() is False:
        ids = pc.utf8_lower(pc.utf8_normalize(unguarded(ids), "NFKD"))
        ids = pc.replace_substring_regex(ids, "0*([0-9]+)", r" \1 ")
        return pc.utf8_trim(pc.replace_substring_regex(ids, _MARKS, " "), " ")
    return pc.ascii_lpad(pc.ascii_ltrim(ids, "0"), 1, "0")


def _joined(ids: pa.Array) -> pa.Array:
    """Letters and digits alone, with no leading zero."""
    if pc.all(pc.ascii_is_decimal(ids)).as_py() is False:
        ids = pc.replace_substring_regex(pc.utf8_normalize(loosely(ids), "NFKD"), _MARKS, "")
        ids = pc.replace_substring_regex(ids, r"(\pL)0+", r"\1")
    return pc.utf8_ltrim(ids, "0")


def _rounded(joined: pa.Array, own: pa.Array) -> Flags:
    """Everyone whose number a spreadsheet or a float, which keep 15 digits, could make these."""
    numbers = loosely(own.filter(matches(own, r"0*[1-9][0-9]{14}(0+|[0-9]+\.0)"))).to_pylist()
    if not numbers:
        return np.zeros(len(joined), bool)
    starts = [f"{int(n[:_EXCEL_DIGITS]) - less} {len(n)}" for n in numbers for less in (0, 1)]
    parts = (
        pc.utf8_slice_codeunits(joined, 0, _EXCEL_DIGITS),
        pc.utf8_length(joined).cast(joined.type),
    )
    theirs = pc.binary_join_element_wise(*parts, pa.scalar(" ", joined.type))
    return _is_in(theirs, pa.array(starts, joined.type))


def _could_be(lines: pa.Array, ids: pa.Array) -> Flags:
    """Which lines are no longer than the IDs, and have only the kinds of character that they do."""
    kinds = [kind for kind in ("0-9", "A-Za-z") if _has(ids, f"[{kind}]").any()]
    others = ids.filter(~flags(pc.ascii_is_alnum(ids)))
    marks = pc.unique(pc.replace_substring_regex(others, "[0-9A-Za-z]+", "")).to_pylist()
    characters = "".join(kinds + [rf"\x{{{ord(c):x}}}" for c in set("".join(marks))])
    is_short = flags(pc.less_equal(pc.utf8_length(lines), pc.max(pc.utf8_length(ids))))
    return is_short & matches(lines, f"[\\x00{characters}]+")


def _parts(lines: pa.Array) -> Iterator[tuple[pa.Array, Positions]]:
    """Each run of words, or of numbers, in these lines, with the line that it is from."""
    for separator in (_MARKS, "[^0-9]+"):
        split = pc.split_pattern_regex(lines, separator)
        run = words = pc.list_flatten(split)
        line = pc.list_parent_indices(split).to_numpy()
        for more in range(min(_MOST_WORDS, pc.max(pc.list_value_length(split)).as_py())):
            if more:
                run = pc.binary_join_element_wise(run[:-1], words[more:], pa.scalar("", run.type))
            is_within = line[: len(run)] == line[more:]
            yield run.filter(is_within), line[more:][is_within]


def _is_in(texts: pa.Array, others: pa.Array) -> Flags:
    return flags(pc.and_(pc.is_in(texts, others), pc.not_equal(texts, "")))


def _has(texts: pa.Array, pattern: str) -> Flags:
    return flags(pc.match_substring_regex(texts, pattern))
