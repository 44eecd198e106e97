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
from ppdm.common.model.options import SUBGROUP_FACTOR
from ppdm.common.model.release import MAX_STRENGTH
from ppdm.sanitizers.base import Sanitizer
from ppdm.sanitizers.bound.likelihood import information_densities
from ppdm.sanitizers.bound.population import Population
from ppdm.sanitizers.methods.controlled_noise import ControlledNoise
from ppdm.sanitizers.registry import sanitizer_for
from ppdm.sanitizers.tuning.minorities import with_rare_values_hidden

_RIVALS = 512
"""A party scores every strength, and few columns, for which this many come close to all."""


def check_bounded(method: str, settings: dict[str, object]) -> None:
    if not sanitizer_for(method, settings).states_likelihood:
        raise PrivacyRefusal(
            f"A joint study needs a method that can state its likelihood, and {method} cannot, so "
            "the merged table would have no bound. Leave out --method, to use controlled-noise."
        )


def setting_at(
    strength: float, sanitizer: Sanitizer, dataset: Dataset, ceiling: float
) -> dict[str, JsonValue]:
    """The least that a party's release may have: its main setting, if the method has one."""
    if sanitizer.main_setting is None or not dataset.features:
        return {}
    allowed = sanitizer.search_range(dataset)
    if sanitizer.can_redraw_missing:
        by_class = _minor_classes(strength, dataset, ceiling)
        least = ControlledNoise(strength=strength, class_strengths=by_class or None)
        # Rare values will get this noise anyway, so the bound may count on it.
        settings = with_rare_values_hidden(dataset, least).public_settings()
        return {key: settings[key] for key in settings.keys() - {"scale", "distribution"}}
    if not sanitizer.forms_groups:
        return {sanitizer.main_setting: min(strength, allowed.highest)}
    # As many groups as noise of this strength would leave an attacker to tell apart.
    nats = len(dataset.features) * math.log1p(strength**-2) / 2
    size = np.clip(dataset.rows * math.exp(-nats), allowed.lowest, allowed.highest)
    return {sanitizer.main_setting: math.ceil(size)}


def _minor_classes(strength: float, dataset: Dataset, ceiling: float) -> dict[str, float]:
    """A label holder adds more noise to a small class's rows, which spares everyone else's.

    Not to the two largest: a rare outcome's rows hold nearly all that there is to learn.
    """
    if dataset.label is None or (counts := dataset.label.counts()).size < 3:
        return {}
    # In nats: how many people may be told apart in each class, over what a large one gets.
    usual = math.log1p(ceiling * counts.sum() / np.count_nonzero(counts))
    room = np.log1p(SUBGROUP_FACTOR * ceiling * counts) / usual
    minor = np.flatnonzero((counts > 0) & (room < 1) & (counts < np.sort(counts)[-2]))
    raised = np.expm1(math.log1p(strength**-2) * room[minor] ** 3) ** -0.5
    names = (dataset.label.names[code] for code in minor)
    return dict(zip(names, raised.clip(max=MAX_STRENGTH).round(2).tolist(), strict=True))


def at_strength(
    strength: float, sanitizer: Sanitizer, dataset: Dataset, ceiling: float
) -> Sanitizer:
    """What is calibrated. The party may yet lower its sensitive setting, so that is left out."""
    unset = {sanitizer.sensitive_setting: None} if sanitizer.sensitive_setting else {}
    return sanitizer.replace(**unset, **setting_at(strength, sanitizer, dataset, ceiling))


def nested_densities(
    population: Population,
    sizes: Sequence[int],
    sanitizer: Sanitizer,
    strength: float,
    people: Positions,
    rng: Generator,
    *,
    counts_label: bool,
    ceiling: float,
) -> Floats:
    """A row of information densities for each size, which counts the dataset's first features."""
    dataset = population.dataset

    def densities_of(prefixes: list[int]) -> Floats:
        first = dataset.releasing_only(list(dataset.features)[: prefixes[-1]])
        return information_densities(
            population,
            at_strength(strength, sanitizer, first, ceiling),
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
