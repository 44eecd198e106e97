"""Decide, from all of its cells, whether a column of text holds numbers, dates or categories."""

import re
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.text import counted
from ppdm.common.data.cells import Texts, flags, matches, texts_of
from ppdm.common.data.table import Flags, Floats, Numbers, Positions
from ppdm.readers import missing_values
from ppdm.readers.censored import open_ended, trailing_minus, without_signs
from ppdm.readers.conventions import Conventions
from ppdm.readers.dates import (
    DATE_IN_OTHER_FORM,
    read_clock_times,
    read_dates,
    read_formatted,
    read_iso,
)
from ppdm.readers.headers import look_like_values
from ppdm.readers.numerals import Numerals, other_mark
from ppdm.readers.places import place
from ppdm.readers.plain import has_two_spellings
from ppdm.readers.tidying import tidied
from ppdm.readers.word_warnings import near_twin_warnings, null_word_warnings

_TRUE = ("true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar")
_FALSE = ("false", "falsch", "faux", "falso", "onwaar")
_ANSWERS = r"(?i:yes|no|y|n|t|f)"
_CODE_HEADING = re.compile(
    r"(?i:zip|postal|code|icd|diag|phone|(\b|_)(id|dx\d*|plz|tel|no|nr)(\b|_))|[a-z]I[Dd]$"
)
_CODE = r"0\d.*|-?\d{16,}|\+\d{8,}|\d+[eE]\d+|\D*"
_WITH_UNIT = r"-?\d[\d., ]*[^\d]{1,8}|([A-Z]{3} |([A-Z]{0,2}\p{Sc}|kr|R[ps]|Fr)\.? ?)-?\d[\d., ]*"
_FEW = 10


class SpelledColumn:
    def __init__(
        self, name: str, texts: Texts, lines: Positions | None, stated: Conventions
    ) -> None:
        self._name, self._lines, self._laid_out = name, lines, stated.is_laid_out
        self.warnings: list[str] = []
        self.has_decimal_commas = False
        self._cells = texts = tidied(texts)
        self._has_blanks = bool((texts.codes < 0).any())
        self._words = texts.without(
            missing_values.spelled(texts.spellings, stated.gaps_among_words)
        )
        self._texts = self._words.without(
            missing_values.spelled(self._words.spellings, missing_values.AMONG_VALUES)
        )
        self._numerals = Numerals.of(self._texts.spellings, grouping=stated.grouping)

    @cached_property
    def _counts(self) -> Positions:
        return self._texts.counts()

    @property
    def proven_mark(self) -> str | None:
        if self._texts.decimal:  # It is our own spelling of number cells, not the file's.
            return None
        return self._numerals.proven_mark() if self._numerals.either.all() else None

    @property
    def has_na_among_numbers(self) -> bool:
        return bool(len(self._texts.spellings) and self._numerals.either.all() and self._na.any())

    @property
    def _na(self) -> Flags:
        return missing_values.spelled(self._words.spellings, ("NA",))

    def inferred(self, file: Conventions) -> Numbers | Texts:
        if not len(self._texts.spellings):
            only_gaps = len(self._words.spellings) == self._na.sum()
            return self._numbers(np.empty(0)) if only_gaps else self._words
        if (days := self._days(file)) is not None:
            self._refuse_words(~np.isnan(days), "dates", "--date-format")
            return Numbers(self._texts.spread(days, np.nan), is_date=True)
        either = self._numerals.either
        if not either.any() and (times := self._clock_times()) is not None:
            return times
        # 0, 1, 2 and 3+ are categories, unless the last is rare.
        if not either.all() and (either.sum() > _FEW or self._mostly(either)):
            self._read_limits_as_numbers(file)
        if not self._mostly(self._numerals.either):
            self._warn_of_values()
            return self.categories(file)
        if self._are_codes():
            return self._texts
        mark = self._mark(file)
        self._refuse_words(self._numerals.fits[mark], "numbers", "--decimal")
        self.has_decimal_commas = mark == "," and bool(
            matches(self._texts.spellings, ".*,.*").any()
        )
        return self._numbers(self._with_trailing_minus(self._numerals.values(mark)))

    def _clock_times(self) -> Numbers | None:
        days = read_clock_times(self._texts.spellings)
        if not self._mostly(~np.isnan(days)):
            return None
        self._refuse_words(~np.isnan(days), "times", "their form")
        return self._numbers(days)

    def _read_limits_as_numbers(self, file: Conventions) -> None:
        bare, censored = without_signs(self._texts.spellings)
        if censored.any():
            numerals = Numerals.of(bare, grouping=file.grouping)
            if self._mostly(numerals.either):
                self._numerals = numerals
                self._warn_of_limits(censored)

    def _warn_of_limits(self, censored: Flags) -> None:
        self.warnings.append(
            f"Column {self._name!r} has values beyond a limit ({self._at(censored)}), which are "
            "read as that limit. To leave them out, name their text with --missing."
        )

    def _with_trailing_minus(self, values: Floats) -> Floats:
        if (ends := open_ended(self._texts.spellings, values)).any():
            self._warn_of_limits(ends)
            return np.where(ends, -values, values)
        if (marked := trailing_minus(self._texts.spellings)).any():
            self.warnings.append(
                f"Column {self._name!r} has a minus after a number ({self._at(marked)}), which is "
                'read as negative. If it means "or less", remove it.'
            )
        return values

    def as_text(self, file: Conventions, *, may_be_dates: bool) -> Numbers | Texts:
        """For a column that its source declares as text. Only --date-format overrides that."""
        spellings = self._texts.spellings
        if may_be_dates and file.date_format and len(spellings):
            days = read_formatted(spellings, file.date_format)
            if not np.isnan(days).any():
                return Numbers(self._texts.spread(days, np.nan), is_date=True)
        if may_be_dates and look_like_values(spellings):
            self.warnings.append(
                f"Column {self._name!r} is stored as text, so its numbers or dates count as "
                "categories. If they are not codes, store them in their own type, or give "
                "--date-format for dates."
            )
        return self._checked(self._words, file)

    def _checked(self, words: Texts, file: Conventions) -> Texts:
        self.warnings += near_twin_warnings(self._name, words, self._lines)
        if not file.missing:
            self.warnings += null_word_warnings(self._name, self._cells, words, self._lines)
        return words

    def _warn_of_values(self) -> None:
        if len(some := self._texts.spellings[:200]) <= 2 * _FEW:
            return
        if matches(some, DATE_IN_OTHER_FORM).mean() > 0.9:
            self.warnings.append(
                f"Column {self._name!r} is read as categories. If it holds dates, give their form "
                "with --date-format, such as '%Y-%m'."
            )
        elif matches(some, _WITH_UNIT).mean() > 0.9:
            self.warnings.append(
                f"Column {self._name!r} is read as categories. If it holds amounts, remove the "
                "units from its cells."
            )

    def _numbers(self, values: Floats) -> Numbers:
        return Numbers(self._texts.spread(values, np.nan))

    def _mostly(self, values: Flags) -> bool:
        """Whether the other cells are stray words, and not categories as in 1, 2, 3, "more"."""
        if values.all() or not values.any():
            return bool(values.all())
        fitting, words = self._counts[values].sum(), self._counts[~values].sum()
        if values.sum() > _FEW:
            return bool(fitting >= words or ((~values).sum() <= 3 and values.sum() > 2 * _FEW))
        return bool(fitting >= words and (words < 5 or words < fitting / 20))

    def _refuse_words(self, values: Flags, kind: str, flag: str) -> None:
        if values.all():
            return
        rows = np.flatnonzero(self._texts.spread(~values, False))
        raise InputError(
            f"Column {self._name!r} holds {kind}, but something else in "
            f"{counted(len(rows), 'cell')}: {place(self._lines, rows)}. Correct that, name its "
            f"text with --missing if it means a gap, check {flag}, or give "
            f"--categorical {self._name!r}.{self._if_no_person(rows)}"
        )

    def _if_no_person(self, rows: Positions) -> str:
        """Notes stand at a table's start or end."""
        if self._lines is None or not self._laid_out or len(rows) > _FEW:
            return ""
        if rows[0] >= len(self._lines) - _FEW and rows[0] > len(self._lines) / 2:
            return f" If the table ends above that, give --last-row {self._lines[rows[0]] - 1}."
        lines = ",".join(map(str, self._lines[rows]))
        return f" If that is no person's row, give --skip-lines {lines}."

    def _at(self, among: Flags) -> str:
        return place(self._lines, [self._texts.first_row(among)])

    def _are_codes(self) -> bool:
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
        """Either reading could be wrong, so both warn."""
        if is_quantity:
            self.warnings.append(
                f"Column {self._name!r} has leading zeros ({self._at(padded)}) and is read as "
                f"numbers. If they are codes, give --categorical {self._name!r}."
            )
            return False
        self.warnings.append(
            f"Column {self._name!r} has leading zeros ({self._at(padded)}), so it is kept as text."
        )
        return True

    def _is_padded_quantity(self, digits: pa.Array) -> bool:
        """Values repeat, unlike IDs, and are far shorter than their field, unlike postcodes."""
        if len(digits) > self._counts.sum() / 2:
            return False
        distinct = len(pc.unique(digits.cast(pa.float64()))) == len(digits)
        roomy = matches(digits, r"\d\d?|00\d+").mean() > 0.5
        return bool(distinct and roomy and not _CODE_HEADING.search(self._name))

    def _mark(self, file: Conventions) -> str:
        numerals = self._numerals
        if mark := self._texts.decimal or file.stated_mark or numerals.proven_mark():
            return mark
        written = [mark for mark in ".," if numerals.doubtful(mark).any()]
        if not written or file.shown_mark:
            return file.shown_mark or "."
        if written == ["."] and file.delimiter == ",":
            return "."
        where = self._at(numerals.doubtful(written[0]))
        if written == [","] and file.delimiter == ",":
            self.warnings.append(
                f"The commas in column {self._name!r} ({where}) are read as thousands separators. "
                "If they are decimal commas, give --decimal ','."
            )
            return "."
        raise InputError(
            f"Column {self._name!r} is ambiguous: the {written[0]!r} on {where} could be a decimal "
            f"mark or a thousands separator. Give --decimal {written[0]!r} for the first, or "
            f"--decimal {other_mark(written[0])!r} for the second."
        )

    def _days(self, file: Conventions) -> Floats | None:
        spellings, stated = self._texts.spellings, file.date_format
        if stated and self._mostly(~np.isnan(days := read_formatted(spellings, stated))):
            return days
        if (iso := read_iso(spellings)) is not None:
            return iso
        dates = read_dates(spellings)
        by_day, by_month = ~np.isnan(dates.day_first), ~np.isnan(dates.month_first)
        if not self._mostly(by_day | by_month):
            return None
        if dates.short_year:
            raise self._unclear(by_day | by_month, "have two-digit years", "y")
        differing = (by_day | by_month) & (dates.day_first != dates.month_first)
        if differing.any() and stated and (order := re.match(r"%([dm])", stated)):
            return dates.day_first if order[1] == "d" else dates.month_first
        if differing.any() and by_day.sum() == by_month.sum():
            fault = "fit both" if (by_day == by_month).all() else "mix"
            raise self._unclear(differing, f"{fault} day-first and month-first", "Y")
        return dates.day_first if by_day.sum() >= by_month.sum() else dates.month_first

    def _unclear(self, among: Flags, fault: str, year: str) -> InputError:
        example = self._texts.spellings[int(among.argmax())].as_py()
        between = next((mark for mark in "/-." if mark in example), " ")
        month = "%b" if re.search("[A-Za-z]{3}", example) else "%m"
        day_first, month_first = (
            between.join((*order, f"%{year}")) for order in (("%d", month), (month, "%d"))
        )
        return InputError(
            f"The dates in column {self._name!r} are ambiguous: they {fault}, as on "
            f"{self._at(among)}. Give --date-format, such as {day_first!r} or {month_first!r}, "
            f"or --categorical {self._name!r} if they are not dates."
        )

    def categories(self, file: Conventions) -> Texts:
        """Under names that do not depend on the program that wrote the file."""
        texts, spellings = self._texts, self._texts.spellings
        if not len(spellings):
            return self._words.without(self._na)
        if self._numerals.either.all():
            return self._numbered(file)
        if len(spellings) <= 2 * _FEW:
            lowered = pc.utf8_lower(spellings)
            if missing_values.spelled(lowered, _TRUE + _FALSE).all():
                return texts.respelled(
                    pc.if_else(missing_values.spelled(lowered, _TRUE), "true", "false")
                )
            if matches(spellings, _ANSWERS).all() and len(pc.unique(lowered)) < len(spellings):
                return self._worded(file, lower=True)
        return self._worded(file)

    def _numbered(self, file: Conventions) -> Texts:
        try:
            mark = self._mark(file)
        except InputError:
            return self._texts
        values = self._numerals.values(mark)
        absent = np.isin(values, file.missing_numbers)
        as_spelled = self._without_point_zero(self._texts.without(absent))
        # In a comma-separated file, "1,2" is more likely two answers than a fraction.
        lists = mark == "," and file.delimiter == "," and file.mark != ","
        codes = matches(self._texts.spellings, _CODE).any() or self._numerals.has_unit
        if lists or codes or np.isnan(values).any():
            return as_spelled
        named = texts_of(self._numbers(np.where(absent, np.nan, values)))
        # Sections 1.1 and 1.10 are one number, and two categories.
        return named if len(named.spellings) == len(as_spelled.spellings) else as_spelled

    def _worded(self, file: Conventions, *, lower: bool = False) -> Texts:
        words = self._words
        if self._na.any() and "" not in file.missing:
            among_codes = matches(self._texts.spellings, "[A-Z]{2,5}").mean() > 0.5
            where = place(self._lines, [words.first_row(self._na)])
            if file.writes_na and not among_codes and not self._has_blanks:
                words = words.without(self._na)
                reading = "a gap, as in the columns of numbers. To keep it, give --missing ''"
            else:
                reading = "a category. If it means a gap, give --missing NA"
            self.warnings.append(f"NA in column {self._name!r} ({where}) is read as {reading}.")
        if lower:
            words = words.respelled(pc.utf8_lower(words.spellings))
        words = self._without_point_zero(words) if self._numerals.either.any() else words
        return self._checked(words, file)

    def _without_point_zero(self, texts: Texts) -> Texts:
        """1.0 is how some programs write 1. But among codes, 250.0 is not 250."""
        whole = r"(-?\d+)\.0"
        bare = texts.respelled(pc.replace_substring_regex(texts.spellings, f"^{whole}$", r"\1"))
        if len(bare.spellings) == len(texts.spellings) and not has_two_spellings(texts.spellings):
            return bare
        are_codes = _CODE_HEADING.search(self._name) or matches(bare.spellings, r".*\d\.\d+").any()
        return texts if are_codes else bare
