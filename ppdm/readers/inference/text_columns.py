"""Decide, from all of its cells, whether a column of text holds numbers, dates or categories.

Values with a few stray words are refused, with the lines. Up to ten distinct numbers and a common
word, as in 2, 4 and "more", are categories, and so are amounts with units. A column of only the
likes of 1.234 takes its decimal mark from the other columns. Failing that it is refused, except in
a comma-separated file, where the point is decimal and the comma groups thousands.
"""

import re
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.text import counted
from ppdm.common.data.cells import Texts, matches, texts_of
from ppdm.common.data.table import Flags, Floats, Numbers, Positions
from ppdm.readers.cells import missing_values
from ppdm.readers.cells.dates import (
    DATE_IN_OTHER_FORM,
    read_clock_times,
    read_dates,
    read_formatted,
    read_iso,
)
from ppdm.readers.cells.normalization import tidied
from ppdm.readers.cells.numerals import Numerals, other_mark
from ppdm.readers.cells.places import place
from ppdm.readers.formats.headers import look_like_values
from ppdm.readers.inference.censored import open_ended, trailing_minus, without_signs
from ppdm.readers.inference.codes import CodeCheck, without_point_zero
from ppdm.readers.inference.conventions import Conventions
from ppdm.readers.inference.word_warnings import near_twin_warnings, null_word_warnings

_TRUE = ("true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar")
_FALSE = ("false", "falsch", "faux", "falso", "onwaar")
_ANSWERS = r"(?i:yes|no|y|n|t|f)"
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
            missing_values.spelled(texts.spellings, stated.missing_among_words)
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
            only_missing = len(self._words.spellings) == self._na.sum()
            return self._numbers(np.empty(0)) if only_missing else self._words
        if (days := self._days(file)) is not None:
            self._refuse_words(~np.isnan(days), "dates", "--date-format")
            return Numbers(self._texts.per_row(days, np.nan), is_date=True)
        either = self._numerals.either
        if not either.any() and (times := self._clock_times()) is not None:
            return times
        # 0, 1, 2 and 3+ are categories, unless the last is rare.
        if not either.all() and (either.sum() > _FEW or self._mostly(either)):
            self._read_limits_as_numbers(file)
        if not self._mostly(self._numerals.either):
            self._warn_of_values()
            return self.categories(file)
        check = CodeCheck(self._name, self._texts, self._numerals, self._lines)
        are_codes = check.are_codes()
        self.warnings += check.warnings
        if are_codes:
            return self._texts
        mark = self._mark(file)
        self._refuse_words(self._numerals.fits[mark], "numbers", "--decimal")
        self.has_decimal_commas = mark == "," and bool(
            matches(self._texts.spellings, ".*,.*").any()
        )
        return self._numbers(self._with_trailing_minus(self._numerals.values(mark)))

    def _clock_times(self) -> Numbers | None:
        days = read_clock_times(self._texts.spellings)
        fits = ~np.isnan(days)
        # Among the titres 1:40, 1:80 and 1:160, only the first could be a time.
        if not fits.all() and not (fits.sum() > _FEW and self._mostly(fits)):
            return None
        self._refuse_words(fits, "times", "their form")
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
                return Numbers(self._texts.per_row(days, np.nan), is_date=True)
        if may_be_dates and look_like_values(spellings):
            self.warnings.append(
                f"Column {self._name!r} is stored as text, so its numbers or dates count as "
                "categories. If they are not codes, store them in their own type, or give "
                "--date-format for dates."
            )
        return self._checked(self._words, file)

    def _checked(self, words: Texts, file: Conventions) -> Texts:
        self.warnings += near_twin_warnings(self._name, words, self._lines)
        if "" not in file.missing:
            cells = self._cells.without(missing_values.spelled(self._cells.spellings, file.missing))
            self.warnings += null_word_warnings(self._name, cells, words, self._lines)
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
        return Numbers(self._texts.per_row(values, np.nan))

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
        rows = np.flatnonzero(self._texts.per_row(~values, False))
        raise InputError(
            f"Column {self._name!r} holds {kind}, but something else in "
            f"{counted(len(rows), 'cell')}: {place(self._lines, rows)}. Correct that, name its "
            f"text with --missing if it means missing, check {flag}, or give "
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
        """Under names that do not depend on the program that wrote the file.

        1.0 is 1 and TRUE is true. Other text keeps its case, unless the column mixes Yes and yes.
        """
        texts, spellings = self._texts, self._texts.spellings
        if not len(spellings):
            return self._words if "" in file.missing else self._words.without(self._na)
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
        as_spelled = without_point_zero(self._name, self._texts.without(absent))
        # In a comma-separated file, "1,2" is more likely two answers than a fraction.
        lists = mark == "," and file.delimiter == "," and file.mark != ","
        codes = matches(self._texts.spellings, _CODE).any() or self._numerals.has_unit
        if lists or codes or np.isnan(values).any():
            return as_spelled
        named = texts_of(self._numbers(np.where(absent, np.nan, values)))
        # Sections 1.1 and 1.10 are one number, and two categories.
        return named if len(named.spellings) == len(as_spelled.spellings) else as_spelled

    def _worded(self, file: Conventions, *, lower: bool = False) -> Texts:
        """NA is a category, except in R's files: those whose columns of numbers write it too."""
        words = self._words
        if self._na.any() and "" not in file.missing:
            among_codes = matches(self._texts.spellings, "[A-Z]{2,5}").mean() > 0.5
            where = place(self._lines, [words.first_row(self._na)])
            if file.writes_na and not among_codes and not self._has_blanks:
                words = words.without(self._na)
                reading = "missing, as in the columns of numbers. To keep it, give --missing ''"
            else:
                reading = "a category. If it means missing, give --missing NA"
            self.warnings.append(f"NA in column {self._name!r} ({where}) is read as {reading}.")
        if lower:
            words = words.respelled(pc.utf8_lower(words.spellings))
        words = without_point_zero(self._name, words) if self._numerals.either.any() else words
        return self._checked(words, file)
