"""Numbers as people write them: with either decimal mark, grouped digits, a currency or a %."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.common.data.cells import flags, matches
from ppdm.common.data.table import Flags, Floats

_CURRENCY = "[$€£¥₹]"
_SPACE = r"[ \x{a0}\x{202f}\x{2009}]"
_SPACER = rf"{_SPACE}|['’]"
_INFINITE = r"(?i:[-+]?(inf|infinity|∞))"
_NUMBER_LIKE = rf"([-+−().,'’%\d]|{_SPACE}|{_CURRENCY})+([eE][-+]?\d+)?|{_INFINITE}"
_CENSORED = r"(?:[<>]=?|[≤≥]) ?(-?[\d.,]*\d)|(-?[\d.,]*\d) ?\+"
_ASCII = str.maketrans(
    "０１２３４５６７８９٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹．٫，－＋％", "0123456789" * 3 + "..,-+%"
)


@dataclass(frozen=True, eq=False)
class Numerals:
    """Which of a column's spellings are numbers under each decimal mark."""

    bare: pa.Array
    """The spellings without their currency or percent sign."""
    fits: dict[str, Flags]
    has_unit: bool

    @classmethod
    def of(cls, spellings: pa.Array, *, grouping: bool = True) -> "Numerals":
        if (digits := flags(pc.ascii_is_decimal(spellings))).all():
            return cls(spellings, dict.fromkeys(".,", digits), False)
        spellings = _in_ascii(spellings)
        candidates = matches(spellings, _NUMBER_LIKE)
        if not candidates.any():
            return cls(spellings, dict.fromkeys(".,", candidates), False)
        signed = pc.replace_substring(spellings, "−", "-")
        bare = _without_unit(signed, candidates)
        has_unit = bare is not signed
        # Accounts write -12.50 as (12.50) or 12.50-.
        amount = rf"((?:[\d.,]|{_SPACER})+)"
        bare = pc.replace_substring_regex(bare, rf"^\({amount}\)$|^{amount}-$", r"-\1\2")
        return cls(bare, {mark: matches(bare, _pattern(mark, grouping)) for mark in ".,"}, has_unit)

    @property
    def either(self) -> Flags:
        return self.fits["."] | self.fits[","]

    def proven_mark(self) -> str | None:
        """The mark under which more spellings are numbers."""
        point, comma = self.fits["."].sum(), self.fits[","].sum()
        return None if point == comma else "." if point > comma else ","

    def doubtful(self, mark: str) -> Flags:
        """Spellings such as 1.234, in which this mark could play either part."""
        return self.fits["."] & self.fits[","] & flags(pc.match_substring(self.bare, mark))

    def values(self, mark: str) -> Floats:
        """NaN for what is no number. Arrow rounds correctly, so every dialect gives one float."""
        fitting = self.bare.filter(self.fits[mark])
        digits = pc.replace_substring_regex(fitting, rf"{_SPACER}|[{other_mark(mark)}]|^\+", "")
        for written, read in ((",", "."), ("∞", "inf"), ("%", "e-2")):
            digits = pc.replace_substring(digits, written, read)
        values = np.full(len(self.bare), np.nan)
        values[self.fits[mark]] = digits.cast(pa.float64()).to_numpy()
        return values


def other_mark(mark: str) -> str:
    return "," if mark == "." else "."


def without_limit_signs(spellings: pa.Array) -> tuple[pa.Array, Flags]:
    """The spellings with the likes of <0.5 and 90+ as plain numbers, and which those are."""
    bare = pc.replace_substring_regex(spellings, f"^(?:{_CENSORED})$", r"\1\2")
    return bare, flags(pc.not_equal(bare, spellings))


def open_ended(spellings: pa.Array, values: Floats, with_minus: Flags) -> bool:
    """Accounts write a debit as 12-. But 1939- next to the least of some years is "or earlier"."""
    others, sizes = values[~with_minus], -values[with_minus]
    if len(sizes) > 2 or len(others) < 2 or not others.min() > 0:
        return False
    below = (others.min() * 0.8 <= sizes) & (sizes <= others.min())
    above = (others.max() <= sizes) & (sizes <= others.max() * 1.25)
    return bool((matches(spellings.filter(with_minus), r"\d+-") & (below | above)).all())


def _in_ascii(spellings: pa.Array) -> pa.Array:
    """East Asian and Arabic keyboards type digits of their own."""
    if pc.all(pc.string_is_ascii(spellings)).as_py():
        return spellings
    foreign = matches(spellings, f"[-+.,\\d{''.join(map(chr, _ASCII))}]+")
    typed = [text.translate(_ASCII) for text in spellings.filter(foreign).to_pylist()]
    return pc.replace_with_mask(spellings, foreign, pa.array(typed, spellings.type))


def _pattern(mark: str, grouping: bool) -> str:
    whole = r"\d+"
    if grouping:
        group = f"[{other_mark(mark)}]"
        whole += rf"|[1-9]\d{{0,2}}(({group}\d{{3}})+|(({_SPACER})\d{{3}})+)"
        whole += r"|[1-9]\d?(,\d\d)+,\d{3}" if mark == "." else ""  # Lakhs and crores.
    return rf"[-+]?(({whole})([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+|%)?|{_INFINITE}"


def _without_unit(spellings: pa.Array, candidates: Flags) -> pa.Array:
    """Two currencies in a column, or a % on some cells only, are left to be refused as words."""
    likely = spellings.filter(candidates)
    marked = likely.filter(pc.match_substring_regex(likely, f"{_CURRENCY}|%"))
    if not len(marked):
        return spellings
    units = pc.unique(pc.extract_regex(marked, f"(?P<unit>{_CURRENCY}|%)").field(0)).to_pylist()
    if units == ["%"] and len(marked) == len(likely):
        return pc.replace_substring_regex(spellings, f"{_SPACE}%$", "%")
    unpercented = pc.replace_substring(spellings, "%", "%%")
    if units[0] == "%":
        return unpercented
    return pc.replace_substring_regex(unpercented, f"{_SPACE}?[{units[0]}]{_SPACE}?", "")
