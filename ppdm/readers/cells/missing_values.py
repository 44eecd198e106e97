"""The spellings of a missing value."""

import pyarrow as pa
import pyarrow.compute as pc

from ppdm.common.data.cells import flags
from ppdm.common.data.table import Flags

_SPREADSHEET_ERRORS = (
    *("#N/A", "#NA", "#NULL!", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#SPILL!"),
    *("#CALC!", "#ERROR!"),
    # A spreadsheet saves them in its own language.
    *("#NV", "#WERT!", "#ZAHL!", "#BEZUG!", "#VALEUR!", "#NOMBRE!", "#NOM?", "#N/D", "#VALOR!"),
    *("#¡VALOR!", "#¡DIV/0!", "#¡REF!", "#¡NUM!", "#¿NOMBRE?", "#NOME?", "#VALORE!", "#RIF!"),
    *("#N/B", "#WAARDE!", "#DEEL/0!", "#NAAM?", "#Н/Д", "#ЗНАЧ!", "#ДЕЛ/0!"),
)

ANYWHERE = (
    *("?", "N/A", "n/a", "N/a", "null", "NULL", "Null", "(null)", "NaN", "nan", "<NA>", "\\N"),
    *_SPREADSHEET_ERRORS,
)
AMONG_VALUES = (
    *ANYWHERE,
    *("0000-00-00", "0000-00-00 00:00:00"),  # MySQL's date for no date.
    *("NA", "na", "n.a.", "N.A.", "NAN", "NaT", "None", ".", "missing", "Missing", "MISSING"),
)
"""Among numbers or dates these can be nothing else. Among words, NA or None may be a category."""
NO_WORDS = " "
"""As a --missing, it keeps the words above as an empty one does, but not the codes below."""

NEGATIVE_CODES = (
    *(1 - 10**digits for digits in range(2, 11)),
    *(-99.9, -99.99, -999.9, -999.99, -9999.9, -9999.99, -998, -997, -9998, -9997),
    *(-int(digit * length) for digit in "678" for length in (3, 4, 9)),
)
"""Such as -999, where the other numbers of a column show that it is no measurement."""


def one_of(texts: pa.Array, spellings: tuple[str, ...]) -> Flags:
    return flags(pc.is_in(texts, pa.array(spellings, texts.type)))
