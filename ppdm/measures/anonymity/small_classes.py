"""A label leaves as it is, so a class too small to hide in is pooled with others, or refused."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from ppdm.common.basics import progress
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.disguise import RARE
from ppdm.common.data.table import Categories

_MINOR_CLASS = 0.1
"""A class with up to this share of the people may be pooled to make up the number."""


def least_crowd(ceiling: float | None) -> int:
    """Among fewer people, a blind guess breaks the ceiling."""
    return math.ceil(1 / (ceiling or 1) - 1e-9)


def with_small_classes_pooled(dataset: Dataset, ceiling: float | None) -> Dataset:
    if dataset.label is None or not (kept := classes_to_keep(dataset.label, least_crowd(ceiling))):
        return dataset
    return replace(dataset, label=pooled_but(dataset.label, kept))


def classes_to_keep(label: Categories, least: int) -> tuple[str, ...] | None:
    """None if all have `least` people. The others leave as one class, which must have so many."""
    used = label.compact()
    order = np.argsort(used.counts(), kind="stable")
    sizes = used.counts()[order]
    if not (pooled := int(np.count_nonzero(sizes < least))):
        return None
    is_next_minor = pooled < len(sizes) - 2 and sizes[pooled] <= _MINOR_CLASS * sizes.sum()
    pooled += bool(is_next_minor and sizes[:pooled].sum() < least)
    if sizes[:pooled].sum() < least or pooled == len(sizes):
        refuse_small_classes(label, least)
    progress.warn(
        f"A class of the label must have {least:,} people to hide among, so the {pooled} smallest "
        f"leave as one class, {RARE!r}."
    )
    return tuple(sorted(used.names[code] for code in order[pooled:]))


def pooled_but(column: Categories, kept: Collection[str]) -> Categories:
    used = column.compact()
    return used.renamed([name if name in kept else RARE for name in used.names])


def refuse_small_classes(label: Categories | None, least: int) -> None:
    if label is not None and (label.compact().counts() < least).any():
        raise PrivacyRefusal(
            f"The label leaves as it is, and one of its classes has under {least:,} people, too "
            "few to hold within the ceiling. Merge it with another class, or leave its rows "
            'out. A private study, with classifiers = ["scorecard"], sends no row and no label.'
        )
