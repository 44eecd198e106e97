"""Make a column of new people read as the one that a model was trained on."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import find_column
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import MISSING, Categories, Column, Floats, Kind, Numbers
from ppdm.common.model.options import ColumnRoles, ReaderOptions
from ppdm.common.model.units import scale_of
from ppdm.readers.cells import missing_values
from ppdm.readers.loading import Origin, load_dataset

Options = TypeVar("Options", bound=ReaderOptions)

_CONTENTS = {"number": "numbers", "date": "dates", "category": "text"}
_REMEDIES = {
    ("number", "date"): "If they are Excel's serial numbers, format the column as dates and save "
    "it again. If they are like 20231106, give --date-format '%Y%m%d'.",
    ("category", "date"): "Mend its cells, or give --date-format or --missing.",
    ("category", "number"): "Mend its cells, or give --decimal or --missing.",
}
_DECIMAL = re.compile(r"-?[0-9]+\.[0-9]*")
_TRUTH = {"true": ("t", "yes", "y", "1"), "false": ("f", "no", "n", "0")}
_BLANKS = frozenset({*missing_values.ANYWHERE, "NA"})
_UNSEEN_ROWS = 8

ANSWERS = ("yes", "no", "y", "n", "t", "f", "true", "false")
SEEN_SHARE = 0.1
"""With fewer of its rows in known categories, a column is coded otherwise."""
STRAY_ROWS = 5
"""With so many rows off its scale, and most of all, a column is in other units."""


def load_with_categories(
    origin: Origin,
    roles: ColumnRoles,
    options: ReaderOptions,
    known: Mapping[str, Collection[str]],
) -> Dataset:
    return keeping_categories(partial(load_dataset, origin, roles), origin, options, known)


def keeping_categories(
    load: Callable[[Options], Dataset],
    origin: Origin,
    options: Options,
    known: Mapping[str, Collection[str]],
) -> Dataset:
    """`known` are the model's categories, by column. One such as NA must not become missing.

    A reader judges such a word by the rest of the file, and one person's holds little else.
    """
    is_literal = isinstance(origin, pd.DataFrame) or "" in options.missing
    if is_literal or all(map(_BLANKS.isdisjoint, known.values())):
        return load(options)
    dataset = load(options.replace(missing=(*options.missing, missing_values.NO_WORDS)))
    words = {find_column(name, dataset.features): names for name, names in known.items()}
    columns = {}
    for name, column in dataset.features.categories.items():
        blanks = _BLANKS.difference(words.get(name, ()))
        columns[name] = column.renamed([None if each in blanks else each for each in column.names])
    return replace(dataset, features=dataset.features.updated(columns))


class Trained(NamedTuple):
    """What a model knows of a column. These are the last arguments of `as_trained`."""

    kind: Kind
    known: Collection[str] = ()
    scale: tuple[float, float] | None = None
    known_share: float | None = None


def as_trained(
    name: str,
    column: Column,
    kind: Kind,
    known: Collection[str] = (),
    scale: tuple[float, float] | None = None,
    known_share: float | None = None,
) -> Column:
    """Refuses a column that is coded or measured otherwise than it was in training.

    `known` are the categories of training. If they are only some, at least `known_share` of the
    people had one. `scale` is from `units.scale_of`.
    """
    if column.missing.all():  # An empty column does not show its kind.
        if len(column) > 1:
            progress.warn(f"Column {name!r} is empty, so it counts as missing in every row.")
        if kind == "category":
            return Categories(np.full(len(column), MISSING, np.int32), ())
        return Numbers(np.full(len(column), np.nan), kind == "date")
    if column.kind != kind:
        remedy = _REMEDIES.get((column.kind, kind), "Mend its cells, or give --missing.")
        raise InputError(
            f"Column {name!r} holds {_CONTENTS[column.kind]}, and the model needs "
            f"{_CONTENTS[kind]}. {remedy}"
        )
    if isinstance(column, Categories):
        if known and not set(known).issuperset(column.names):
            names, exact = by_meaning(known), set(known)
            spelled = [n if n in exact else names.get(_meaning(n), n) for n in column.names]
            _check_categories(name, column := column.renamed(spelled), exact, known_share)
    elif scale:
        _check_scale(name, np.abs(column.values[~column.missing]), *scale)
    return column


def scale_in(trained: Column | None) -> tuple[float, float] | None:
    """For `as_trained`, from a party's own copy of the column."""
    if not isinstance(trained, Numbers) or trained.is_date or trained.missing.all():
        return None
    return scale_of(np.nanquantile(trained.values, [0.05, 0.5, 0.95]).tolist())


def by_meaning(known: Collection[str]) -> dict[str, str]:
    """The known category for each of its other spellings, as `_meaning` gives them.

    A reader names a category by what else its column holds, and one row holds little else.
    So "1.10" among words stays "1.10", and by itself is "1.1".
    """
    pairs = [(_meaning(name), name) for name in sorted(known)]
    synonyms = _TRUTH if set(known) <= set(_TRUTH) else {word: word[0] for word in _TRUTH}
    pairs += [
        (spelling, name)
        for meaning, name in pairs
        for word, others in synonyms.items()
        if meaning in (word, word[0])
        for spelling in sorted({word, *others} - {meaning})
    ]
    counts = Counter(spelling for spelling, _ in pairs)
    return {spelling: name for spelling, name in pairs if counts[spelling] == 1}


def near_misses(known: Collection[str]) -> dict[str, str]:
    """In lower case, what may be meant for a known category: "female" and "f" for "Female"."""
    words = [name for name in sorted(known) if re.fullmatch(r"[A-Za-z][a-z]{2,}", name)]
    return {name[0].lower(): name for name in words} | {n.lower(): n for n in sorted(known)}


def enough_to_judge(known_share: float | None) -> tuple[float, int]:
    """How many rows, and distinct categories, it takes for unseen ones to be no accident.

    Where the model names only "Female", a cohort of men has one category, and it is unseen.
    """
    return (_UNSEEN_ROWS, 1) if known_share is None else (_UNSEEN_ROWS / (known_share + 1e-9), 2)


def _meaning(name: str) -> str:
    if _DECIMAL.fullmatch(name):
        return name.rstrip("0").rstrip(".")
    return name.lower() if name.lower() in ANSWERS else name


def _check_categories(name: str, column: Categories, known: set[str], share: float | None) -> None:
    present = set(column.compact().names)
    unseen, near = present - known, near_misses(known)
    # A reader takes a column of nothing but F for false.
    meant = {near.get("f" if each == "false" else each.lower()) for each in unseen}
    rows, distinct = enough_to_judge(share)
    filled, seen = (~column.missing).sum(), (column.codes_in(sorted(known)) >= 0).sum()
    if meant - {None, *present}:
        fault = "spells a category otherwise than in training: in another case, or by its initial"
    elif filled >= rows and len(unseen) >= distinct and seen < SEEN_SHARE * filled:
        fault = (
            f"has categories that the model does not know in {filled - seen:,} of {filled:,} rows"
        )
    else:
        if not seen and len(unseen) >= distinct:
            progress.warn(
                f"Column {name!r} has none of the categories that the model names, so its rows "
                "count as others. Check their spelling against the rules."
            )
        return
    raise InputError(f"Column {name!r} {fault}. Write its categories as they were in the study.")


def _check_scale(name: str, sizes: Floats, low: float, high: float) -> None:
    for side, beyond in (("larger", sizes > high), ("smaller", (sizes > 0) & (sizes < low))):
        if 2 * beyond.sum() > len(sizes):
            fault = (
                f"Column {name!r} seems to be on another scale than in training: its values are "
                f"far {side} in {beyond.sum():,} of {len(sizes):,} rows. Give it in the study's "
                "units, such as years and not months."
            )
            if beyond.sum() >= STRAY_ROWS:
                raise InputError(fault)
            progress.warn(fault)  # A few people may well be extreme.
