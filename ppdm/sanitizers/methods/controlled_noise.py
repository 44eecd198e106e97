"""Noise on each column's levels, then the disguise of Rathi and Rajavat's Tables 5 to 7.

The disguise has no randomness in it, and two known records undo it. It hides units and category
names from a casual reader; only the noise protects people.

How the paper is read: the `&` between Table 7's letters and digits is the word "and", as it counts
modulo 36. Character i of a name becomes character (i + ⌊ξ⌋) mod 36, and the name keeps its length.
Missing cells, the label and the ID play no part in ξ, and a constant column becomes 0. The hiding
failure that it prints, such as 0.143 for `vehicle`, is our share of unchanged columns.
"""

import string
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.random import Generator
from pydantic import JsonValue, model_validator

from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.disguise import RARE, CategoryDisguise, Disguise, NumberDisguise
from ppdm.common.data.packing import MISSING_BYTE, PackedNumbers
from ppdm.common.data.table import Categories, Column, Numbers, Positions, Rows, Table
from ppdm.common.model.release import MAX_STRENGTH, LevelNoise
from ppdm.measures.levels import levelled, transition_matrix
from ppdm.measures.moments import summarise, summarise_column
from ppdm.sanitizers.base import Perturbed, SearchRange
from ppdm.sanitizers.channels import Channel, Redrawn, Transitions, exact_numbers
from ppdm.sanitizers.methods.additive_noise import (
    AdditiveNoise,
    Strength,
    higher_of,
)

_MAX_FACTOR = 1e120
ALPHABET = string.ascii_lowercase + string.digits
CODE_WIDTH = 6


class ControlledNoise(AdditiveNoise):
    unstated_settings: ClassVar[Mapping[str, JsonValue]] = {"scale": "raw"}

    scale: Literal["levels", "raw"] = "levels"
    redraw_missing: tuple[str, ...] | None = None
    """Columns whose missing cells would give something away, and so are redrawn like a level."""
    class_strengths: dict[str, Strength] | None = None
    """The least that every column gets in the rows of these classes. "" is having no label."""

    @model_validator(mode="before")
    @classmethod
    def _uniform_noise_is_raw(cls, settings: Any) -> Any:
        if isinstance(settings, dict) and settings.get("distribution") == "uniform":
            return {"scale": "raw", **settings}
        return settings

    @model_validator(mode="after")
    def _fits_the_scale(self) -> Self:
        if self.scale == "levels" and self.distribution != "normal":
            raise ValueError("Noise on levels is normal. For uniform noise, set scale=raw")
        if self.scale == "raw" and self.redraw_missing:
            raise ValueError("Only noise on levels can redraw missing cells. Leave scale=raw out")
        if self.class_strengths and (self.scale == "raw" or self.strength == 0):
            raise ValueError("class_strengths needs noise on levels, and a strength above 0")
        return self

    def at_least(self, other: Self) -> Self:
        names = sorted({*self.redrawn_missing, *other.redrawn_missing})
        classes = higher_of(self.class_strengths, other.class_strengths)
        raised = super().at_least(other)
        return raised.replace(redraw_missing=tuple(names) or None, class_strengths=classes)

    def by_class(self, dataset: Dataset, people: Positions) -> list[tuple[Self, Rows]]:
        if not self.class_strengths or dataset.label is None:
            return super().by_class(dataset, people)
        asked = [self.class_strengths.get(name, 0.0) for name in (*dataset.label.names, "")]
        strengths = np.maximum(asked, self.strength or 0.0)[dataset.label.codes[people]]
        return [(self.at(each), strengths == each) for each in np.unique(strengths).tolist()]

    @property
    def can_redraw_missing(self) -> bool:
        return self.scale == "levels"

    @property
    def redrawn_missing(self) -> tuple[str, ...]:
        return self.redraw_missing or ()

    def perturb(self, dataset: Dataset, rng: Generator) -> Perturbed:
        if self.scale == "raw":
            return super().perturb(dataset, rng)
        features, noise = dataset.features, self.level_noise(dataset)
        everyone = np.arange(dataset.rows)
        parts = [
            (settings.level_noise(dataset), rows)
            for settings, rows in self.by_class(dataset, everyone)
        ]
        table, levels = dict(dataset.features), {}
        # A stream for each column, so that one column's strength never moves another's noise.
        seeds = rng.integers(2**63, size=(len(features), 4))
        for (name, column), seed in zip(features.items(), seeds, strict=True):
            if name not in noise:
                continue
            stream = np.random.default_rng(seed)
            codes = _channel(column, noise[name]).draw(everyone, stream)
            for own, rows in parts:
                if own[name] != noise[name]:
                    codes[rows] = _channel(column, own[name]).draw(everyone[rows], stream)
            if isinstance(column, Numbers):
                levels[name] = levelled(column).levels
                cells = np.where(codes < len(levels[name].values), codes, MISSING_BYTE)
                values = np.array(levels[name].values)
                table[name] = PackedNumbers(cells, values, column.is_date)
            else:
                table[name] = column.with_codes(codes)
        return Perturbed(Table(table, dataset.rows), level_noise=noise, levels=levels)

    def channels(self, dataset: Dataset, rng: Generator) -> list[list[Channel]]:
        if self.scale == "raw":
            return super().channels(dataset, rng)
        noise = self.level_noise(dataset)
        return [[_channel(column, noise.get(name))] for name, column in dataset.features.items()]

    def level_noise(self, dataset: Dataset) -> dict[str, LevelNoise]:
        """A column at strength 0 is left out: it is not cut into levels either."""
        is_optional = dataset.has_record is not None  # Missing cells would show whom it lacks.
        return {
            name: LevelNoise(
                strength=strength,
                kind="ordered" if isinstance(dataset.features[name], Numbers) else "category",
                redraws_missing=is_optional or name in self.redrawn_missing,
            )
            for name, strength in self.strengths(dataset).items()
            if strength > 0
        }

    def search_range(self, dataset: Dataset) -> SearchRange:
        return SearchRange(super().search_range(dataset).lowest, MAX_STRENGTH)

    def disguise_for(self, perturbed: Table, rng: Generator) -> Disguise:
        factor = noise_factor(perturbed)
        if factor == 0 and self.strength == 0:
            raise PrivacyRefusal(
                "At strength 0 this table's noise factor ξ is 0, which would erase it: no number "
                "varies, and each column's categories have one length. Use a strength above 0."
            )
        # ξ is a variance, and measuring the release squares it again.
        is_measurable = 1 / _MAX_FACTOR <= factor <= _MAX_FACTOR
        if not is_measurable and self.strength == 0:
            raise InputError(
                "At strength 0 this table's noise factor ξ is too large or too small to compute "
                "with. Rescale its columns, or use a strength above 0."
            )
        numbers = {
            name: _number_disguise(column, factor if is_measurable else 1.0)
            for name, column in perturbed.numbers.items()
        }
        categories = {
            name: _printed_codes(column, factor)
            if self.strength == 0
            else _random_codes(column, rng)
            for name, column in perturbed.categories.items()
        }
        return Disguise(numbers=numbers, categories=categories)


def _channel(column: Column, noise: LevelNoise | None) -> Channel:
    """The release is drawn from the very channel whose likelihood bounds its linkage."""
    if isinstance(column, Categories):
        if noise is None:
            return Redrawn(column.codes, 0.0)
        return Redrawn(column.codes, noise.strength, redraws_missing=noise.redraws_missing)
    if noise is None:
        return exact_numbers(column.values)
    cut = levelled(column)
    return Transitions(cut.codes, transition_matrix(cut.counts, noise))


def noise_factor(table: Table) -> float:
    """Table 5's ξ: the mean of the columns' variances, where a category counts as its length."""
    return sum(_variance(column) for column in table.values()) / len(table)


def _variance(column: Column) -> float:
    if isinstance(column, Numbers):
        return summarise_column(column).variance
    lengths = column.look_up([len(name) for name in column.names])
    return summarise(lengths[lengths >= 0].astype(np.float64)).variance


def _number_disguise(column: Numbers, factor: float) -> NumberDisguise:
    summary = summarise_column(column)
    span = summary.highest - summary.lowest
    return NumberDisguise(low=summary.lowest, span=span, factor=factor, is_date=column.is_date)


def _printed_codes(column: Categories, factor: float) -> CategoryDisguise:
    """Table 7: only a name's length survives."""
    names = column.compact().names
    # The nudge keeps a whole ξ from rounding down.
    start, longest = int(factor + 1e-9) % len(ALPHABET), max(map(len, names), default=0)
    letters = ALPHABET[start:] + ALPHABET * (longest // len(ALPHABET) + 1)
    return CategoryDisguise(codes={name: letters[: len(name)] for name in names})


def _random_codes(column: Categories, rng: Generator) -> CategoryDisguise:
    names = sorted(set(column.names) - {RARE})
    # A letter comes first, so that no reader of the release takes a code for a number.
    shape = (len(string.ascii_lowercase), *[len(ALPHABET)] * (CODE_WIDTH - 1))
    drawn = rng.choice(np.prod(shape), len(names) + 1, replace=False)
    letters = np.array(list(ALPHABET))[np.stack(np.unravel_index(drawn, shape), axis=1)]
    pooled, *codes = letters.view(f"U{CODE_WIDTH}").ravel().tolist()
    return CategoryDisguise(codes=dict(zip(names, codes, strict=True)), pooled=pooled)
