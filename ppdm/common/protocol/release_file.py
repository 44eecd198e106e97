"""A release as it crosses the wire: the cells, and a manifest that says what they are."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import BinaryIO, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from ppdm.common.basics import limits
from ppdm.common.basics.documents import parse_document
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.frozen import Frozen
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.disguise import Disguise
from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.table import Categories, Column, Floats, Numbers, Positions, Table
from ppdm.common.data.table_file import TableFile, write_table
from ppdm.common.model.metrics import PartyMetrics, Share
from ppdm.common.model.release import LevelNoise, Release
from ppdm.common.model.row_queries import MAX_CHOSEN_COLUMNS, Strength

_MAX_SETTINGS_BYTES = 2**20


class Manifest(Frozen):
    format: Literal[1] = 1
    features: tuple[str, ...]
    label: str | None = None
    sensitive: tuple[str, ...] = ()
    variances: dict[str, str] = Field(default_factory=dict)
    """By feature, the column that holds its groups' variance."""
    shares: dict[str, dict[str, str]] = Field(default_factory=dict)
    """By feature and category, the column that holds its groups' share."""
    noise: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    level_noise: dict[str, LevelNoise] = Field(default_factory=dict)
    blended: tuple[str, ...] = ()
    """Features that a rotation has mixed, so that they have no real units."""
    shared_units: Disguise | None = None
    item_widths: dict[str, PositiveInt] | None = None
    """How many codes the true values of each column, the label included, have in the audit."""
    items: dict[str, NonNegativeInt] = Field(default_factory=dict)
    """How many items each has, in the true values or the release."""
    earlier_bounds: dict[str, Share] = Field(default_factory=dict)
    """In a repeated release, the merged bound of each earlier study of its people, by its uid."""
    metrics: PartyMetrics = Field(alias="figures")

    def listed_columns(self) -> list[str]:
        shares = [name for names in self.shares.values() for name in names.values()]
        label = [] if self.label is None else [self.label]
        return [*self.features, *label, *self.variances.values(), *shares]


def write_release(
    file: BinaryIO,
    dataset: Dataset,
    release: Release,
    *,
    share_units: bool,
    item_widths: Mapping[str, int],
    items: Mapping[str, int],
    earlier_bounds: Mapping[str, float] | None = None,
) -> None:
    columns: dict[str, Column] = dict(dataset.labelled(release.table))

    def add(name: str, values: Floats) -> str:
        while name in columns or name == dataset.id_name:
            name += "'"
        columns[name] = Numbers(values)
        return name

    spread, disguise = release.spread, release.disguise
    plain_numbers = {
        name: units for name, units in disguise.numbers.items() if disguise.has_units(name)
    }
    manifest = Manifest(
        features=tuple(release.table),
        label=None if dataset.label is None else dataset.label_name,
        sensitive=dataset.sensitive,
        variances={name: add(f"{name} (variance)", v) for name, v in spread.variances.items()},
        shares={
            name: {key: add(f"{name} (share of {key})", share) for key, share in shares.items()}
            for name, shares in spread.shares.items()
        },
        noise=dict(release.noise),
        level_noise=dict(release.level_noise),
        blended=disguise.rotation.columns if disguise.rotation else (),
        # Never the rotation: it is all that protects the columns that it mixes.
        shared_units=disguise.replace(numbers=plain_numbers, rotation=None)
        if share_units
        else None,
        item_widths=item_widths,
        items=items,
        earlier_bounds=earlier_bounds or {},
        metrics=release.metrics,
    )
    note = manifest.model_dump_json().encode()
    write_table(file, Table(columns, dataset.rows), note, pack=True)


class ReleasePlan(Frozen):
    """What a joint study asks one party to release."""

    format: Literal[1] = 1
    columns: tuple[str, ...] = Field(max_length=MAX_CHOSEN_COLUMNS)
    strength: Strength
    bound: Share


class ReleaseFile:
    def __init__(self, path: Path, *, trusted: bool = True) -> None:
        self.cells = TableFile(path) if trusted else TableFile.untrusted(path)
        self.manifest = parse_document(Manifest, self.cells.note, "The release's manifest")
        self.rows = self.cells.layout.rows
        if not trusted:
            self._check_manifest()

    def features(self, rows: Positions | None = None, names: Iterable[str] | None = None) -> Table:
        return self.cells.read(rows, self.manifest.features if names is None else names)

    def label(self) -> Categories | None:
        name = self.manifest.label
        return None if name is None else self.cells.read(None, [name]).categories[name]

    def spread(self, rows: Positions | None = None) -> GroupStatistics:
        variances, shares = self.manifest.variances, self.manifest.shares
        if not (variances or shares):
            return GroupStatistics()
        names = set(self.cells.columns) - {*self.manifest.features, self.manifest.label}
        read = self.cells.read(rows, (name for name in self.cells.columns if name in names)).numbers
        return GroupStatistics(
            {feature: read[name].values for feature, name in variances.items()},
            {
                feature: {category: read[name].values for category, name in by_category.items()}
                for feature, by_category in shares.items()
            },
        )

    def _check_manifest(self) -> None:
        manifest, columns = self.manifest, self.cells.columns
        listed, features = manifest.listed_columns(), set(manifest.features)
        if sorted(listed) != sorted(columns):
            raise InputError("The release's manifest does not list each of its columns once.")
        categories = {name for name, column in columns.items() if column.kind == "category"}
        if manifest.label is not None and (
            manifest.label not in categories
            or len(columns[manifest.label].categories) > limits.MAX_CLASSES
        ):
            raise InputError(f"The label must be a column of at most {limits.MAX_CLASSES} classes.")
        fits = (
            categories <= features | {manifest.label}
            and set(manifest.sensitive) <= features | {manifest.label}
            and set(manifest.variances) | set(manifest.blended) <= features - categories
            and set(manifest.shares) <= features & categories
            and set(manifest.noise) | set(manifest.level_noise) <= features
            and all(
                (noise.kind == "category") == (name in categories)
                for name, noise in manifest.level_noise.items()
            )
            and {*features, manifest.label} - {None}
            <= manifest.items.keys() & (manifest.item_widths or ())
            and len(manifest.metrics.model_dump_json()) <= _MAX_SETTINGS_BYTES
        )
        if not fits:
            raise InputError("The release's manifest does not fit its columns.")
