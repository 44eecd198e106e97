"""The vertical merge. All releases share one row order, so it only puts columns side by side."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TypeVar

from ppdm.common.basics.errors import StudyFailed
from ppdm.common.basics.names import folded, qualified
from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.table import Categories, Flags, Positions, Table
from ppdm.common.model.metrics import PartyMetrics
from ppdm.common.model.release import LevelNoise
from ppdm.common.protocol.release_file import ReleaseFile
from ppdm.server.store.study import Study

Value = TypeVar("Value")


def side_by_side(by_party: Mapping[str, Mapping[str, Value]]) -> dict[str, Value]:
    return {
        qualified(party, column): value
        for party, columns in by_party.items()
        for column, value in columns.items()
    }


class Merge:
    def __init__(self, study: Study) -> None:
        self.releases = {
            party: ReleaseFile(study.file_of(party, "release")) for party in study.participants
        }
        self.manifests = {party: release.manifest for party, release in self.releases.items()}
        self._study = study

    def features(self, rows: Positions, only: Collection[str] | None = None) -> Table:
        tables, asked = {}, set(map(folded, only or ()))
        for party, release in self.releases.items():
            names = release.manifest.features
            wanted = [n for n in names if only is None or folded(qualified(party, n)) in asked]
            tables[party] = release.features(rows, wanted)
        return Table(side_by_side(tables), len(rows))

    def spread(self, rows: Positions) -> GroupStatistics:
        spreads = {party: release.spread(rows) for party, release in self.releases.items()}
        return GroupStatistics(
            side_by_side({party: spread.variances for party, spread in spreads.items()}),
            side_by_side({party: spread.shares for party, spread in spreads.items()}),
        )

    def noise(self) -> dict[str, LevelNoise | float]:
        return side_by_side(
            {party: {**own.noise, **own.level_noise} for party, own in self.manifests.items()}
        )

    def party_metrics(self) -> dict[str, PartyMetrics]:
        return {
            party: manifest.metrics.replace(
                people=self._study.participants[party].people,
                released_columns=len(manifest.features),
            )
            for party, manifest in self.manifests.items()
        }

    def label(self) -> Categories:
        """The label, once all of its holders are found to agree."""
        labels = {party: release.label() for party, release in self.releases.items()}
        (first, label), *others = [item for item in labels.items() if item[1] is not None]
        assert label is not None
        for party, other in others:
            assert other is not None
            differs = other.codes_in(label.names, absent=len(label.names)) != label.codes
            refuse_disagreement(self._study, first, party, differs)
        return label.compact()


def refuse_disagreement(study: Study, first: str, second: str, differs: Flags) -> None:
    """Not on how many: a party that gave everyone one class would learn that class's size."""
    if differs.any():
        raise StudyFailed(
            f"{first} and {second} disagree on the label {study.config.label!r} for some matched "
            "people. Another spelling of a class differs too, and so does an empty label. In a new "
            "study, correct it, or let one of them --drop the column."
        )
