"""A category that few people hold points at them, so all such categories leave as one."""

from collections.abc import Collection

from ppdm.common.data.disguise import RARE, CategoryDisguise, Disguise
from ppdm.common.data.table import Categories, Table

MIN_HOLDERS = 5


def pooled(table: Table, earlier: Disguise | None = None) -> Table:
    """Pool the rare categories. After an earlier release, pool those that its disguise lacks."""
    listed = earlier.categories if earlier else {}
    return table.updated(
        {
            name: _keeping(column, listed[name].codes if name in listed else _common(column))
            for name, column in table.categories.items()
        }
    )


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


def _keeping(column: Categories, kept: Collection[str]) -> Categories:
    used = column.compact()
    return used.renamed([name if name in kept else RARE for name in used.names])
