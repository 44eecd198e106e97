"""One form for text that looks the same: composed accents, and nothing invisible round it."""

import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

from ppdm.common.data.cells import Texts, flags

# White space, zero-width characters, direction marks and a stray byte-order mark.
PADDING = (
    " \t\n\r\v\f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000\u2060\ufeff\u202a\u202c\u202d"
    + "".join(map(chr, range(0x2000, 0x2010)))
)


def tidy_text(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip(PADDING).replace("\xa0", " ")


def tidy(cells: pa.Array) -> pa.Array:
    cells = pc.utf8_trim(cells, PADDING)
    if pc.all(pc.string_is_ascii(cells)).as_py() is not False:
        return cells
    # Arrow's utf8_normalize does not compose in every version. No letter below U+0300 changes.
    composable = flags(pc.match_substring_regex(cells, r"[^\x00-\x{2ff}]|\xa0"))
    composed = [tidy_text(text) for text in cells.filter(composable).to_pylist()]
    return pc.replace_with_mask(cells, composable, pa.array(composed, cells.type))


def tidied(texts: Texts) -> Texts:
    """The same column in that form, with blank cells missing."""
    spellings = unguarded(tidy(texts.spellings))
    if not spellings.equals(texts.spellings):
        texts = texts.respelled(spellings)
    return texts.without(flags(pc.equal(texts.spellings, "")))


def unguarded(cells: pa.Array) -> pa.Array:
    """Exports write ="007" so that a spreadsheet keeps the zeros."""
    if not pc.any(pc.starts_with(cells, '="')).as_py():
        return cells
    return pc.replace_substring_regex(cells, '^="([^"]*)"$', r"\1")
