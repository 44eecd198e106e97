"""One party's table, with its columns sorted by the part that they play."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ppdm.common.data.table import Categories, Flags, Positions, Table

if TYPE_CHECKING:
    import pyarrow as pa

    from ppdm.common.data.cells import Texts


@dataclass(frozen=True, eq=False)
class Dataset:
    features: Table
    label_name: str | None = None
    label: Categories | None = None
    sensitive: tuple[str, ...] = ()
    """Features, and the label if it was marked."""
    id_name: str | None = None
    ids: pa.Array | None = None
    """One large_string array: each ID as the file spells it, less surrounding spaces."""
    lines: Positions | None = None
    """The line of the file on which each row starts, for messages. None for a DataFrame."""
    all_columns: tuple[str, ...] = ()
    """Every column of the source in order, dropped ones too."""
    withheld_sensitive: Table = field(default_factory=lambda: Table({}))
    """Marked columns that stay at home. What the others give away about them still counts."""
    match_fields: Mapping[str, Texts] = field(default_factory=dict)
    """By field of `match_on`, the normalised cells. Only keyed hashes of them ever leave."""
    match_columns: tuple[str, ...] = ()
    has_record: Flags | None = None
    """At an optional party, whom it holds. The aggregator knows that from the matching."""

    @property
    def rows(self) -> int:
        return self.features.rows

    def labelled(self, features: Table | None = None) -> Table:
        """These features, or a release of them, with the label as the last column."""
        table = self.features if features is None else features
        if self.label_name is None or self.label is None:
            return table
        return table.updated({self.label_name: self.label})

    def take(self, rows: Positions) -> Dataset:
        return replace(
            self,
            features=self.features.take(rows),
            label=None if self.label is None else self.label.take(rows),
            ids=None if self.ids is None else self.ids.take(rows),
            lines=None if self.lines is None else self.lines[rows],
            withheld_sensitive=Table({n: c.take(rows) for n, c in self.withheld_sensitive.items()}),
            match_fields={n: replace(c, codes=c.codes[rows]) for n, c in self.match_fields.items()},
            has_record=None if self.has_record is None else self.has_record[rows],
        )

    def releasing_only(self, names: Iterable[str]) -> Dataset:
        """These features, in this order. A sensitive one that is left out stays protected."""
        features = self.features.select(names)
        withheld = {
            name: self.features[name]
            for name in self.sensitive
            if name in self.features and name not in features
        }
        withheld_sensitive = Table({**self.withheld_sensitive, **withheld})
        return replace(self.with_features(features), withheld_sensitive=withheld_sensitive)

    @property
    def protected(self) -> tuple[str, ...]:
        """The columns whose disclosure is measured."""
        return (*self.sensitive, *self.withheld_sensitive)

    def with_features(self, features: Table) -> Dataset:
        kept = tuple(name for name in self.sensitive if name in features or name == self.label_name)
        return replace(self, features=features, sensitive=kept)
