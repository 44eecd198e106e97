"""Independent noise on every cell, in the table's own units.

From Herranz, Matwin, Nin and Torra, section 2.2.1. It hides neither a far outlier nor a missing
value, and two releases of one table can be averaged.
"""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from numpy.random import Generator
from pydantic import Field, JsonValue

from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Column, Floats, Numbers
from ppdm.common.model.release import MAX_STRENGTH
from ppdm.measures.moments import deviation
from ppdm.sanitizers.base import Perturbed, Sanitizer, SearchRange
from ppdm.sanitizers.channels import Channel, Redrawn, Shifted, exact_numbers, unit_noise
from ppdm.sanitizers.methods.replacement import redraw

Strength = Annotated[float, Field(ge=0, le=MAX_STRENGTH)]


class Noise(Sanitizer):
    """What the noise methods share. A subclass says how numbers change; categories are redrawn."""

    main_setting: ClassVar[str | None] = "strength"
    sensitive_setting: ClassVar[str | None] = "sensitive_strength"
    states_likelihood: ClassVar[bool] = True
    independent_columns: ClassVar[bool] = True

    strength: Strength | None = None
    sensitive_strength: Strength | None = None
    """The least that a sensitive column gets."""
    column_strengths: dict[str, Strength] | None = None
    """The least that each of these columns gets."""
    distribution: Literal["normal", "uniform"] = "normal"

    def noisy_numbers(
        self, numbers: Mapping[str, Numbers], strengths: Mapping[str, float], rng: Generator
    ) -> dict[str, Numbers]:
        """The same columns, each with noise of its own strength."""
        raise NotImplementedError

    def number_channels(
        self, numbers: Mapping[str, Numbers], strengths: Mapping[str, float]
    ) -> dict[str, list[Channel]]:
        """The likelihood of `noisy_numbers`."""
        raise NotImplementedError

    def perturb(self, dataset: Dataset, rng: Generator) -> Perturbed:
        features, strengths = dataset.features, self.strengths(dataset)
        noisy: dict[str, Column] = {**self.noisy_numbers(features.numbers, strengths, rng)}
        for name, column in features.categories.items():
            noisy[name] = redraw(column, strengths[name], rng)
        return Perturbed(features.updated(noisy))

    def channels(self, dataset: Dataset, rng: Generator) -> list[list[Channel]]:
        features, strengths = dataset.features, self.strengths(dataset)
        channels = self.number_channels(features.numbers, strengths)
        for name, column in features.categories.items():
            channels[name] = [Redrawn(column.codes, strengths[name])]
        return [channels[name] for name in features]

    def at_least(self, other: Self) -> Self:
        sensitive = {self.sensitive_strength, other.sensitive_strength}
        raised = super().at_least(other)
        return raised.replace(
            sensitive_strength=max((s for s in sensitive if s is not None), default=None),
            column_strengths=higher_of(self.column_strengths, other.column_strengths),
        )

    def public_settings(self) -> dict[str, JsonValue]:
        """Without the columns that get no more than all do."""
        own = {n: s for n, s in (self.column_strengths or {}).items() if s > (self.strength or 0)}
        return Sanitizer.public_settings(self.replace(column_strengths=own or None))

    @property
    def raised_columns(self) -> tuple[str, ...]:
        return (*(self.column_strengths or ()), *self.redrawn_missing)

    def draws_nothing_on(self, dataset: Dataset) -> bool:
        return self.strength is not None and not any(self.strengths(dataset).values())

    def strengths(self, dataset: Dataset) -> dict[str, float]:
        if self.strength is None:
            raise ValueError("The strength has been neither given nor tuned.")
        raised = max(self.strength, self.sensitive_strength or 0.0)
        # The label leaves as it is, so its patterns can only be hidden in the other columns.
        sensitive = (
            dataset.features if dataset.label_name in dataset.sensitive else dataset.sensitive
        )
        own = self.column_strengths or {}
        return {
            name: max(raised if name in sensitive else self.strength, own.get(name, 0.0))
            for name in dataset.features
        }

    def shifted(self, column: Numbers, widths: Floats | float) -> list[Channel]:
        """The likelihood of adding noise of these deviations. A cell with none stays as it is."""
        widths = np.broadcast_to(widths, len(column))
        moves = ~column.missing & (widths > 0)
        if not moves.any():
            return [exact_numbers(column.values)]
        channels = [] if moves.all() else [exact_numbers(np.where(moves, np.inf, column.values))]
        return [
            *channels,
            Shifted(np.where(moves, column.values, np.nan), widths, self.distribution),
        ]

    def draws(self, shape: int | tuple[int, ...], rng: Generator) -> Floats:
        return unit_noise(self.distribution, shape, rng)

    def search_range(self, dataset: Dataset) -> SearchRange:
        return SearchRange(0.1, 100.0)

    @property
    def pools_rare_categories(self) -> bool:
        return self.strength != 0


def higher_of(*strengths: Mapping[str, float] | None) -> dict[str, float] | None:
    return dict(sorted(pair for each in strengths for pair in (each or {}).items())) or None


class AdditiveNoise(Noise):
    def noisy_numbers(
        self, numbers: Mapping[str, Numbers], strengths: Mapping[str, float], rng: Generator
    ) -> dict[str, Numbers]:
        noisy = {}
        for name, column in numbers.items():
            values = self.draws(len(column), rng)
            values *= strengths[name] * deviation(column.values)
            values += column.values
            noisy[name] = column.with_values(values)
        return noisy

    def number_channels(
        self, numbers: Mapping[str, Numbers], strengths: Mapping[str, float]
    ) -> dict[str, list[Channel]]:
        return {
            name: self.shifted(column, strengths[name] * deviation(column.values))
            for name, column in numbers.items()
        }

    def perturb(self, dataset: Dataset, rng: Generator) -> Perturbed:
        noise = {name: s for name, s in self.strengths(dataset).items() if s > 0}
        return Perturbed(super().perturb(dataset, rng).table, noise=noise)
