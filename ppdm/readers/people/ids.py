"""IDs in the form in which parties compare them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.text import counted
from ppdm.common.data.cells import Texts, flags, matches
from ppdm.common.data.dataset import Dataset
from ppdm.common.model.study_config import IdMatching
from ppdm.readers.cells.normalization import tidy, tidy_text
from ppdm.readers.cells.places import place


def matching_ids(dataset: Dataset, id_matching: IdMatching) -> pa.Array:
    """One large_string for each row. Empty and repeated IDs are refused."""
    ids = normalised_ids(dataset, id_matching)
    _refuse_repeats(ids, dataset, id_matching)
    return ids


def normalised_ids(dataset: Dataset, id_matching: IdMatching) -> pa.Array:
    """The same, for IDs that are known not to repeat."""
    if dataset.ids is None:
        raise InputError("No column is named as the ID. Give it with --id.")
    ids = tidy(dataset.ids.cast(pa.large_string()).fill_null(""))
    empty = np.flatnonzero(flags(pc.equal(ids, "")))
    if len(empty):
        raise InputError(
            f"The ID column {dataset.id_name!r} is empty in {counted(len(empty), 'row')}: "
            f"{place(dataset.lines, empty)}. Give each person an ID, or remove those rows."
        )
    if id_matching == "number":
        ids = _as_numbers(ids, dataset)
    elif id_matching == "casefold":
        ids = _casefolded(ids)
    elif id_matching == "digits":
        ids = _digits(ids, dataset)
    return ids


def _as_numbers(ids: pa.Array, dataset: Dataset) -> pa.Array:
    """Done on the text, so that any number of digits stays exact."""
    if pc.all(pc.ascii_is_decimal(ids)).as_py():
        return pc.ascii_lpad(pc.ascii_ltrim(ids, "0"), 1, "0")
    others = np.flatnonzero(~matches(ids, r"[+-]?[0-9]+([.,]0{1,2})?"))
    if len(others):
        raise InputError(
            f'The study has id_matching = "number", but {dataset.id_name!r} is not a whole number '
            f"in {counted(len(others), 'row')}: {place(dataset.lines, others)}. Correct them, or "
            'ask for a study with id_matching = "exact" or "casefold".'
        )
    return pc.replace_substring_regex(ids, r"^\+?(-?)0*([0-9]+)([.,]0+)?$", r"\1\2")


def _digits(ids: pa.Array, dataset: Dataset) -> pa.Array:
    if pc.all(pc.ascii_is_decimal(ids)).as_py():
        return ids
    # An export that took the ID for a float adds a zero, which is none of its digits.
    ids = pc.replace_substring_regex(ids, r"^([0-9]+)\.0$", r"\1")
    # Digits of other scripts are kept for now, as dropping them could make two people one.
    ids = pc.replace_substring_regex(ids, r"\P{Nd}+", "")
    if len(others := np.flatnonzero(~flags(pc.ascii_is_decimal(ids)))):
        raise InputError(
            f'The study has id_matching = "digits", but {dataset.id_name!r} has no digits, or '
            f"others than 0 to 9, in {counted(len(others), 'row')}: "
            f"{place(dataset.lines, others)}. Correct them, or remove those rows."
        )
    return ids


def _casefolded(ids: pa.Array) -> pa.Array:
    # Arrow only lowers, which leaves ß and ς apart from ss and σ.
    beyond_ascii = ~flags(pc.string_is_ascii(ids))
    folded = [tidy_text(text.casefold()) for text in ids.filter(beyond_ascii).to_pylist()]
    return pc.replace_with_mask(pc.ascii_lower(ids), beyond_ascii, pa.array(folded, ids.type))


def _refuse_repeats(ids: pa.Array, dataset: Dataset, id_matching: IdMatching) -> None:
    if not _may_repeat(ids):
        return
    texts = Texts.of(ids)
    repeated = texts.counts() > 1
    if repeated.any():
        rows = np.flatnonzero(texts.per_row(repeated, False))
        rows = rows[np.argsort(texts.codes[rows], kind="stable")]
        under = "" if id_matching == "exact" else f' under id_matching = "{id_matching}"'
        raise InputError(
            f"The ID column {dataset.id_name!r} has {counted(int(repeated.sum()), 'duplicate ID')}"
            f"{under}, in {len(rows):,} rows: {place(dataset.lines, rows)}. Keep one row for each "
            "person, name another column with --id, or give --per-person if each row is an event."
        )


def _may_repeat(ids: pa.Array) -> bool:
    """Sorting IDs that are numbers takes far less time and memory than hashing their text."""
    if not pc.all(pc.ascii_is_decimal(ids)).as_py() or pc.max(pc.binary_length(ids)).as_py() > 19:
        return True
    ordered = np.sort(ids.cast(pa.uint64()).to_numpy())
    return bool((ordered[1:] == ordered[:-1]).any())
