"""The table as a method is given it, both to release it and to state that release's likelihood."""

from dataclasses import replace

from ppdm.common.data.dataset import Dataset
from ppdm.common.data.disguise import Disguise
from ppdm.common.data.table import Table
from ppdm.sanitizers.base import Sanitizer
from ppdm.sanitizers.bound.pooling import pooled


def prepared(dataset: Dataset, sanitizer: Sanitizer, earlier: Disguise | None = None) -> Dataset:
    """Rare categories are pooled, and after an earlier release numbers keep its levels."""
    if sanitizer.pools_rare_categories:
        dataset = dataset.with_features(pooled(dataset.features, earlier))
    if earlier is None:
        return dataset
    sample = dataset.reference_sample
    return replace(
        dataset,
        features=_on_levels(dataset.features, earlier),
        reference_sample=None if sample is None else _on_levels(sample, earlier),
    )


def _on_levels(table: Table, disguise: Disguise) -> Table:
    return table.updated(
        {
            name: column.with_values(levels.snapped(column.values))
            for name, column in table.numbers.items()
            if name in disguise.numbers and (levels := disguise.numbers[name].levels)
        }
    )
