"""Find the character between a text file's cells."""

import re
from collections import Counter

from ppdm.common.basics.errors import InputError

_CANDIDATES = "\t;|,"
"""Where two fit equally, the first wins: commas also serve in numbers and sentences."""
_WORDS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_QUOTED = re.compile(r'(?<![^\t;|, \n])"(?:[^"]++|"")*+"')


def stated_delimiter(text: str) -> str:
    delimiter = _WORDS.get(text.lower(), text)
    if len(delimiter.encode(errors="ignore")) != 1 or delimiter in '"\r\n\0' or delimiter.isalnum():
        raise InputError("Give --delimiter as one ASCII punctuation mark, or as tab or space.")
    return delimiter


def find_delimiter(head: str) -> str:
    lines = [line for line in _QUOTED.sub("x", head).split("\n") if line.strip(f"{_CANDIDATES} ")]
    fits = {mark: _fit([line.count(mark) for line in lines]) for mark in _CANDIDATES}
    best = max(fits, key=lambda mark: fits[mark])
    if fits[best][0] > 0:
        return best
    return next((mark for mark in " :~^" if _separates_numbers(lines, mark)), ",")


def _fit(counts: list[int]) -> tuple[float, int]:
    """How evenly a mark occurs from the table's first line on, and how early that line is."""
    tally = Counter(count for count in counts if count)
    if not tally or (tally.total() < len(counts) / 4 and not counts[0] and not counts[-1]):
        return 0, 0
    usual, lines = tally.most_common(1)[0]
    start = counts.index(usual)
    # One line is no evidence of evenness.
    return lines / (len(counts) - start) if lines > 1 else 0.1, -start


def _separates_numbers(lines: list[str], mark: str) -> bool:
    """Marks that also occur within a single column of text need firmer evidence."""
    rows = [line.split(None if mark == " " else mark) for line in lines]
    if len({len(row) for row in rows}) != 1 or len(rows[0]) < 2:
        return False
    return any(re.fullmatch(r"-?[\d.]+", cell) for cell in rows[-1])
