"""More noise for a skewed column whose top 1% would stand out.

Linkage is a mean over all people, and those at the far end of a skewed amount can be at four times
the mean. So tuning also aims to keep their linkage under twice the ceiling.
"""

from __future__ import annotations

import math

import numpy as np

from ppdm.common.data.table import Flags, Numbers
from ppdm.measures.levels import FEW_VALUES
from ppdm.measures.moments import summarise
from ppdm.sanitizers.base import Sanitizer, SearchRange
from ppdm.sanitizers.bound.likelihood import stratified_densities
from ppdm.sanitizers.bound.population import Population
from ppdm.sanitizers.tuning.search import lowest_passing

_MIN_SKEWNESS = 2
_TAIL_SHARE, _MIN_TAIL = 0.01, 5
_MIN_AIM = 0.4
_ABOVE_FLOOR = 0.1
"""Where the label or other columns single these people out anyway, the aim is this far above."""
_DRAWS = 4000
_SEED = 20_100_506
_BLOCK = 2**16


def with_tails_hidden(population: Population, sanitizer: Sanitizer, ceiling: float) -> Sanitizer:
    """The same settings, with the least further strength on the columns that need it."""
    dataset = population.dataset
    tails = {
        name: tail
        for name, column in dataset.features.numbers.items()
        if (tail := _long_tail(column)) is not None
    }
    if not tails:
        return sanitizer
    aim = max(2 * ceiling, _MIN_AIM)
    exposed = [name for name, x in _tail_linkage(population, sanitizer, tails).items() if x > aim]
    if not exposed:
        return sanitizer

    def linkage_at(strength: float) -> dict[str, float]:
        return _tail_linkage(population, raised(strength), {name: tails[name] for name in exposed})

    def raised(strength: float) -> Sanitizer:
        least = sanitizer.replace(column_strengths=dict.fromkeys(exposed, strength))
        return sanitizer.at_least(least)

    highest = sanitizer.search_range(dataset).highest
    aims = {name: max(aim, floor + _ABOVE_FLOOR) for name, floor in linkage_at(highest).items()}

    def worst_at(strength: float) -> float:
        """On the scale of `aim`, whatever a column's own aim is."""
        return max(linkage * aim / aims[name] for name, linkage in linkage_at(strength).items())

    lowest = sanitizer.main_value or 0.0
    found = lowest_passing(worst_at, SearchRange(lowest, highest), aim, slack=0.05)
    return sanitizer if found.setting == lowest else raised(found.setting)


def _long_tail(column: Numbers) -> Flags | None:
    """Who is in the farthest 1% of a skewed column."""
    summary = summarise(column.values)
    if not summary.variance:
        return None
    deviation = math.sqrt(summary.variance)
    cubes = 0.0
    for start in range(0, len(column), _BLOCK):
        scores = (column.values[start : start + _BLOCK] - summary.mean) / deviation
        cubes += np.nansum(scores * scores * scores)
    if abs(skewness := cubes / summary.known) < _MIN_SKEWNESS:
        return None
    outwards = (column.values - summary.mean) / deviation * np.sign(skewness)
    rising = np.sort(outwards)[: summary.known]
    if np.count_nonzero(np.diff(rising)) < FEW_VALUES:
        return None
    tail: Flags = outwards >= rising[-max(math.ceil(_TAIL_SHARE * summary.known), _MIN_TAIL)]
    return tail


def _tail_linkage(
    population: Population, sanitizer: Sanitizer, tails: dict[str, Flags]
) -> dict[str, float]:
    """An estimate, not a bound: twice the posterior of the true person, and at most 1.

    On nine tables that followed one-to-one matching by the exact likelihood to about 0.1.
    """
    rng = np.random.default_rng(_SEED)
    people = rng.choice(np.flatnonzero(np.any(list(tails.values()), axis=0)), _DRAWS)
    scores, _ = stratified_densities(population, sanitizer, people, rng)
    linked = np.exp(np.minimum(scores - math.log(population.dataset.rows / 2), 0))
    return {
        name: float(linked[tail[people]].mean())
        for name, tail in tails.items()
        if tail[people].any()
    }
