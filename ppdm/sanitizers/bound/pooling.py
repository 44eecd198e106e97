"""A category that few people hold points at them, so all such categories leave as one."""

from ppdm.common.data.dataset import Dataset
from ppdm.common.data.disguise import RARE, CategoryDisguise, Disguise
from ppdm.common.data.table import Categories, Column, Table
from ppdm.measures.anonymity.small_classes import pooled_but
from ppdm.sanitizers.base import Sanitizer

MIN_HOLDERS = 5


def prepared(dataset: Dataset, sanitizer: Sanitizer, earlier: Disguise | None = None) -> Dataset:
    """The table as a method is given it. It keeps an earlier release's categories and levels."""
    table, known = dataset.features, earlier or Disguise()
    columns: dict[str, Column] = {
        name: column.with_values(levels.snapped(column.values))
        for name, column in table.numbers.items()
        if name in known.numbers and (levels := known.numbers[name].levels)
    }
    for name, column in table.categories.items() if sanitizer.pools_rare_categories else ():
        listed = known.categories.get(name)
        columns[name] = pooled_but(column, listed.codes if listed else _common(column))
    return dataset.with_features(table.updated(columns))


def with_pooling(disguise: Disguise, pooled_table: Table) -> Disguise:
    """Complete a disguise, so that it takes a rare name in the original to the pooled one."""
    undisguised = {
        name: CategoryDisguise(
            codes={kept: kept for kept in column.names if kept != RARE}, pooled=RARE
        )
        for name, column in pooled_table.categories.items()
        if name not in disguise.categories
    }
    return disguise.replace(categories={**disguise.categories, **undisguised})


def _common(column: Categories) -> set[str]:
    counts = column.counts().tolist()
    return {name for name, n in zip(column.names, counts, strict=True) if n >= MIN_HOLDERS}
