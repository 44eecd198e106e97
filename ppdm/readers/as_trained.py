"""Make a column of new people read as the one that a model was trained on."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd

from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import find_column
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import MISSING, Categories, Column, Kind, Numbers
from ppdm.common.model.options import ColumnRoles, ReaderOptions
from ppdm.readers.cells import missing_values
from ppdm.readers.loading import Origin, load_dataset

Options = TypeVar("Options", bound=ReaderOptions)

_CONTENTS = {"number": "numbers", "date": "dates", "category": "text"}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,8})(\.[0-9]{1,6})?")
_ANSWERS = {"yes", "no", "y", "n", "t", "f", "true", "false"}
_BLANKS = frozenset({*missing_values.ANYWHERE, "NA"})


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
    dataset = load(options.replace(missing=(*options.missing, "")))
    words = {find_column(name, dataset.features): names for name, names in known.items()}
    columns = {}
    for name, column in dataset.features.categories.items():
        blanks = _BLANKS.difference(words.get(name, ()))
        columns[name] = column.renamed([None if each in blanks else each for each in column.names])
    return replace(dataset, features=dataset.features.updated(columns))


def as_trained(name: str, column: Column, kind: Kind, known: Collection[str] = ()) -> Column:
    """`known` are the categories that the model was trained with."""
    if column.missing.all():  # An empty column does not show its kind.
        if len(column) > 1:
            progress.warn(f"Column {name!r} is empty, so it counts as missing in every row.")
        if kind == "category":
            return Categories(np.full(len(column), MISSING, np.int32), ())
        return Numbers(np.full(len(column), np.nan), kind == "date")
    if column.kind != kind:
        remedy = "--date-format" if kind == "date" else "--decimal"
        raise InputError(
            f"Column {name!r} holds {_CONTENTS[column.kind]}, and the model needs "
            f"{_CONTENTS[kind]}. Mend its cells, or give {remedy} or --missing."
        )
    return _spelled_as(column, set(known)) if isinstance(column, Categories) else column


def _spelled_as(column: Categories, known: set[str]) -> Categories:
    """A reader names a category by what else its column holds, and one row holds little else.

    So "1.10" among words stays "1.10", and by itself is "1.1".
    """
    if not known or known.issuperset(column.names):
        return column
    meanings = {name: _meaning(name) for name in known}
    counts = Counter(meanings.values())
    named = {meaning: name for name, meaning in meanings.items() if counts[meaning] == 1}
    return column.renamed([n if n in known else named.get(_meaning(n), n) for n in column.names])


def _meaning(name: str) -> float | str:
    if _NUMBER.fullmatch(name):
        return float(name)
    return name.lower() if name.lower() in _ANSWERS else name
