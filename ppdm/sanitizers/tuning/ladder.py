"""A joint study's strengths, in the terms of each party's own method."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from pydantic import JsonValue

from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Floats, Positions
from ppdm.sanitizers.base import Sanitizer
from ppdm.sanitizers.bound.likelihood import information_densities
from ppdm.sanitizers.bound.population import Population
from ppdm.sanitizers.registry import sanitizer_for

_RIVALS = 512
"""A party scores every strength, and few columns, for which this many come close to all."""


def check_bounded(method: str, settings: dict[str, object]) -> None:
    if not sanitizer_for(method, settings).states_likelihood:
        raise PrivacyRefusal(
            f"A joint study needs a method that can state its likelihood, and {method} cannot, so "
            "the merged table would have no bound. Leave out --method, to use controlled-noise."
        )


def setting_at(strength: float, sanitizer: Sanitizer, dataset: Dataset) -> dict[str, JsonValue]:
    """The main setting, if the method has one."""
    if sanitizer.main_setting is None or not dataset.features:
        return {}
    allowed = sanitizer.search_range(dataset)
    if not sanitizer.forms_groups:
        return {sanitizer.main_setting: min(strength, allowed.highest)}
    # As many groups as noise of this strength would leave an attacker to tell apart.
    nats = len(dataset.features) * math.log1p(strength**-2) / 2
    size = np.clip(dataset.rows * math.exp(-nats), allowed.lowest, allowed.highest)
    return {sanitizer.main_setting: math.ceil(size)}


def at_strength(strength: float, sanitizer: Sanitizer, dataset: Dataset) -> Sanitizer:
    """What is calibrated. The party may yet lower its sensitive setting, so that is left out."""
    unset = {sanitizer.sensitive_setting: None} if sanitizer.sensitive_setting else {}
    return sanitizer.replace(**unset, **setting_at(strength, sanitizer, dataset))


def nested_densities(
    population: Population,
    sizes: Sequence[int],
    sanitizer: Sanitizer,
    strength: float,
    people: Positions,
    rng: Generator,
    *,
    counts_label: bool,
    ceiling: float | None = None,
) -> Floats:
    """A row of information densities for each size, which counts the dataset's first features."""
    dataset = population.dataset

    def densities_of(prefixes: list[int]) -> Floats:
        first = dataset.releasing_only(list(dataset.features)[: prefixes[-1]])
        return information_densities(
            population,
            at_strength(strength, sanitizer, first),
            people,
            rng,
            counts_label=counts_label,
            prefixes=prefixes,
            rivals=_RIVALS,
            ceiling=ceiling,
        )

    distinct, places = np.unique(sizes, return_inverse=True)
    if sanitizer.independent_columns:
        return densities_of(distinct.tolist())[places]
    return np.concatenate([densities_of([size]) for size in distinct.tolist()])[places]
