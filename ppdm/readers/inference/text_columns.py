"""Decide, from all of its cells, whether a column of text holds numbers, dates or categories.

Values with a few stray words are refused, with the lines. Up to ten distinct numbers and a common
word, as in 2, 4 and "more", are categories, and so are amounts with units. A column of only the
likes of 1.234 takes its decimal mark from the other columns. Failing that it is refused, except in
a comma-separated file, where the point is decimal and the comma groups thousands.
"""

import numpy as np
import pyarrow.compute as pc

from ppdm.common.basics.errors import InputError
from ppdm.common.data.cells import Texts, flags, matches, texts_of
from ppdm.common.data.table import Flags, Floats, Numbers
from ppdm.readers.cells.dates import DATE_IN_OTHER_FORM, read_clock_times, read_formatted
from ppdm.readers.cells.missing_values import AMONG_VALUES, one_of
from ppdm.readers.cells.normalization import tidied
from ppdm.readers.cells.numerals import Numerals, open_ended, other_mark, without_limit_signs
from ppdm.readers.formats.headers import look_like_values
from ppdm.readers.inference.codes import are_codes, without_point_zero
from ppdm.readers.inference.conventions import Conventions
from ppdm.readers.inference.date_columns import days_in
from ppdm.readers.inference.notes import ColumnNotes
from ppdm.readers.inference.strays import FEW, are_most, refuse_strays
from ppdm.readers.inference.word_warnings import warn_of_near_twins, warn_of_null_words

_TRUE = ("true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar")
_FALSE = ("false", "falsch", "faux", "falso", "onwaar")
_ANSWERS = r"(?i:yes|no|y|n|t|f)"
_CODE = r"0\d.*|-?\d{16,}|\+\d{8,}|\d+[eE]\d+|\D*"
_WITH_UNIT = r"-?\d[\d., ]*[^\d]{1,8}|([A-Z]{3} |([A-Z]{0,2}\p{Sc}|kr|R[ps]|Fr)\.? ?)-?\d[\d., ]*"


class TextColumn:
    def __init__(self, texts: Texts, stated: Conventions, notes: ColumnNotes) -> None:
        self._notes, self.is_declared = notes, texts.declared
        self.has_decimal_commas = False
        self._cells = texts = tidied(texts)
        self._words = texts.without(one_of(texts.spellings, stated.missing_among_words))
        """The column, if it holds categories."""
        self._texts = self._words.without(one_of(self._words.spellings, AMONG_VALUES))
        """The column, if it holds numbers or dates."""
        self._numerals = Numerals.of(self._texts.spellings, grouping=stated.grouping)
        self._na = one_of(self._words.spellings, ("NA",))
        are_numbers = len(self._texts.spellings) > 0 and self._numerals.either.all()
        self.has_na_among_numbers = bool(are_numbers and self._na.any())
        # With a `decimal`, these are our own spellings of number cells, and not the file's.
        is_evidence = are_numbers and not texts.decimal
        self.proven_mark = self._numerals.proven_mark() if is_evidence else None

    def inferred(self, file: Conventions) -> Numbers | Texts:
        texts, either = self._texts, self._numerals.either
        if not len(texts.spellings):
            return self._numbers(np.empty(0)) if self._na.all() else self._words
        if (days := days_in(texts, file.date_format, self._notes)) is not None:
            self._refuse_strays(~np.isnan(days), "dates", "--date-format", file)
            return Numbers(texts.per_row(days, np.nan), is_date=True)
        if not either.any():
            fits = ~np.isnan(times := read_clock_times(texts.spellings))
            # Among the titres 1:40, 1:80 and 1:160, only the first could be a time.
            if fits.all() or (fits.sum() > FEW and are_most(texts, fits)):
                self._refuse_strays(fits, "times", "their form", file)
                return self._numbers(times)
        # 0, 1, 2 and 3+ are categories, unless the last is rare.
        if not either.all() and (either.sum() > FEW or are_most(texts, either)):
            self._read_limits_as_numbers(file)
        if not are_most(texts, self._numerals.either):
            self._warn_of_values()
            return self.categories(file)
        if are_codes(texts, self._numerals, self._notes):
            return texts
        mark = self._mark(file)
        self._refuse_strays(self._numerals.fits[mark], "numbers", "--decimal", file)
        self.has_decimal_commas = mark == "," and bool(matches(texts.spellings, ".*,.*").any())
        return self._numbers(self._with_trailing_minus(self._numerals.values(mark)))

    def _refuse_strays(self, values: Flags, kind: str, flag: str, file: Conventions) -> None:
        refuse_strays(self._texts, values, kind, flag, self._notes, is_laid_out=file.is_laid_out)

    def _read_limits_as_numbers(self, file: Conventions) -> None:
        bare, censored = without_limit_signs(self._texts.spellings)
        numerals = Numerals.of(bare, grouping=file.grouping) if censored.any() else None
        if numerals and are_most(self._texts, numerals.either):
            self._numerals = numerals
            self._warn_of_limits(censored)

    def _warn_of_limits(self, censored: Flags) -> None:
        self._notes.warn(
            f"has values beyond a limit ({self._notes.first(self._texts, censored)}), which are "
            "read as that limit. To leave them out, name their text with --missing."
        )

    def _with_trailing_minus(self, values: Floats) -> Floats:
        marked = flags(pc.ends_with(self._texts.spellings, "-"))
        if marked.any() and open_ended(self._texts.spellings, values, marked):
            self._warn_of_limits(marked)
            return np.abs(values)
        if marked.any():
            self._notes.warn(
                f"has a minus after a number ({self._notes.first(self._texts, marked)}), which is "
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
            self._notes.warn(
                "is stored as text, so its numbers or dates count as categories. If they are not "
                "codes, store them in their own type, or give --date-format for dates."
            )
        return self._checked(self._words, file)

    def _checked(self, words: Texts, file: Conventions) -> Texts:
        warn_of_near_twins(words, self._notes)
        if "" not in file.missing:
            cells = self._cells.without(one_of(self._cells.spellings, file.missing))
            warn_of_null_words(cells, words, self._notes)
        return words

    def _warn_of_values(self) -> None:
        some = self._texts.spellings[:200]
        for pattern, advice in (
            (DATE_IN_OTHER_FORM, "dates, give their form with --date-format, such as '%Y-%m'"),
            (_WITH_UNIT, "amounts, remove the units from its cells"),
        ):
            if len(some) > 2 * FEW and matches(some, pattern).mean() > 0.9:
                return self._notes.warn(f"is read as categories. If it holds {advice}.")

    def _numbers(self, values: Floats) -> Numbers:
        return Numbers(self._texts.per_row(values, np.nan))

    def _mark(self, file: Conventions) -> str:
        numerals = self._numerals
        if mark := self._texts.decimal or file.stated_mark or numerals.proven_mark():
            return mark
        written = [mark for mark in ".," if numerals.doubtful(mark).any()]
        if not written or file.shown_mark:
            return file.shown_mark or "."
        where = self._notes.first(self._texts, numerals.doubtful(written[0]))
        if len(written) > 1 or file.delimiter != ",":
            raise self._notes.refusal(
                f"is ambiguous: the {written[0]!r} on {where} could be a decimal mark or a "
                f"thousands separator. Give --decimal {written[0]!r} for the first, or --decimal "
                f"{other_mark(written[0])!r} for the second."
            )
        if written == [","]:
            self._notes.warn(
                f"has commas ({where}) that are read as thousands separators. If they are decimal "
                "commas, give --decimal ','."
            )
        return "."

    def categories(self, file: Conventions) -> Texts:
        """Under names that do not depend on the program that wrote the file.

        1.0 is 1 and TRUE is true. Other text keeps its case, unless the column mixes Yes and yes.
        """
        texts, spellings = self._texts, self._texts.spellings
        if not len(spellings):
            return self._words if "" in file.missing else self._words.without(self._na)
        if self._numerals.either.all():
            return self._numbered(file)
        if len(spellings) > 2 * FEW:
            return self._worded(file)
        lowered = pc.utf8_lower(spellings)
        # PostgreSQL writes t and f, and R may write T and F. An F by itself may be a sex.
        initials = ("t", "f") if one_of(lowered, ("t", *_TRUE)).any() else ()
        if one_of(lowered, (*initials, *_TRUE, *_FALSE)).all():
            return texts.respelled(pc.if_else(one_of(lowered, ("t", *_TRUE)), "true", "false"))
        mixes_case = matches(spellings, _ANSWERS).all() and len(pc.unique(lowered)) < len(spellings)
        return self._worded(file, lower=bool(mixes_case))

    def _numbered(self, file: Conventions) -> Texts:
        try:
            mark = self._mark(file)
        except InputError:
            return self._texts
        values = self._numerals.values(mark)
        absent = np.isin(values, file.missing_numbers)
        as_spelled = without_point_zero(self._notes.name, self._texts.without(absent))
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
        words, notes = self._words, self._notes
        if self._na.any() and "" not in file.missing:
            among_codes = matches(self._texts.spellings, "[A-Z]{2,5}").mean() > 0.5
            reading = "a category. If it means missing, give --missing NA"
            if file.writes_na and not among_codes and (self._cells.codes >= 0).all():
                words = words.without(self._na)
                reading = "missing, as in the columns of numbers. To keep it, give --missing ''"
            notes.warn(f"has NA ({notes.first(self._words, self._na)}), read as {reading}.")
        if lower:
            words = words.respelled(pc.utf8_lower(words.spellings))
        words = without_point_zero(notes.name, words) if self._numerals.either.any() else words
        return self._checked(words, file)
