"""Independent noise on every cell, in the table's own units.

From Herranz, Matwin, Nin and Torra, section 2.2.1. It hides neither a far outlier nor a gap, and
two releases of one table can be averaged.
"""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field

from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Column, Floats, Numbers
from ppdm.measures.moments import deviation
from ppdm.sanitizers.base import Perturbed, Sanitizer, SearchRange
from ppdm.sanitizers.replacement import redraw

Strength = Annotated[float, Field(ge=0, le=1000)]


class Noise(Sanitizer):
    """What the noise methods share. A subclass says how numbers change; categories are redrawn."""

    main_setting: ClassVar[str | None] = "strength"
    sensitive_setting: ClassVar[str | None] = "sensitive_strength"

    strength: Strength | None = None
    sensitive_strength: Strength | None = None
    """The least that a sensitive column gets."""
    distribution: Literal["normal", "uniform"] = "normal"

    def noisy_numbers(
        self, numbers: Mapping[str, Numbers], strengths: Mapping[str, float], rng: Generator
    ) -> dict[str, Numbers]:
        """The same columns, each with noise of its own strength."""
        raise NotImplementedError

    def perturb(self, dataset: Dataset, rng: Generator) -> Perturbed:
        features, strengths = dataset.features, self.strengths(dataset)
        if (
            dataset.reference_sample is not None
        ):  # Noise is then drawn for both, and kept for the batch.
            features = features.followed_by(dataset.reference_sample)
        noisy: dict[str, Column] = {**self.noisy_numbers(features.numbers, strengths, rng)}
        for name, column in features.categories.items():
            noisy[name] = redraw(column, strengths[name], rng)
        return Perturbed(features.updated(noisy).take(slice(dataset.rows)))

    def strengths(self, dataset: Dataset) -> dict[str, float]:
        if self.strength is None:
            raise ValueError("The strength has been neither given nor tuned.")
        raised = max(self.strength, self.sensitive_strength or 0.0)
        # The label leaves as it is, so its patterns can only be hidden in the other columns.
        sensitive = (
            dataset.features if dataset.label_name in dataset.sensitive else dataset.sensitive
        )
        return {name: raised if name in sensitive else self.strength for name in dataset.features}

    def draws(self, shape: int | tuple[int, ...], rng: Generator) -> Floats:
        """Noise with mean 0 and variance 1."""
        if self.distribution == "uniform":
            return rng.uniform(-np.sqrt(3), np.sqrt(3), shape)
        return rng.standard_normal(shape)

    def search_range(self, dataset: Dataset) -> SearchRange:
        return SearchRange(0.1, 100.0)

    @property
    def pools_rare_categories(self) -> bool:
        return self.strength != 0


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

    def perturb(self, dataset: Dataset, rng: Generator) -> Perturbed:
        noise = {name: s for name, s in self.strengths(dataset).items() if s > 0}
        return Perturbed(super().perturb(dataset, rng).table, noise=noise)
