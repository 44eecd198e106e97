"""Noise on levels that goes where it is needed: to rare values, and to exposed subgroups."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Categories, Numbers
from ppdm.common.model.options import DEFAULT_MAX_DISCLOSURE
from ppdm.common.model.release import MAX_STRENGTH, LevelNoise
from ppdm.measures.disclosure.rare_values import RARE_SHARE, is_continuous
from ppdm.measures.disclosure.sensitive_values import above_chance, chance_margin
from ppdm.measures.levels import FEW_VALUES, levelled, transition_matrix
from ppdm.measures.linkage.subgroups import Subgroup
from ppdm.sanitizers.base import SearchRange
from ppdm.sanitizers.bound.pooling import MIN_HOLDERS
from ppdm.sanitizers.bound.population import Population
from ppdm.sanitizers.bound.stated_linkage import BoundedLinkage
from ppdm.sanitizers.channels import Members
from ppdm.sanitizers.methods.controlled_noise import ControlledNoise
from ppdm.sanitizers.tuning.search import lowest_passing, rounded_into

_STRENGTHS = SearchRange(0.1, MAX_STRENGTH)
_COLUMN_STRENGTHS = SearchRange(0.1, 20)
_MAX_ROUNDS, _DRAWS = 12, 1000
_ROOM_FOR_MISSING = 0.8
"""Of a subgroup's limit: what its missing cells alone may take."""
_SKEWED = 3
"""So many times farther from the median than the other end."""


def with_rare_values_hidden(dataset: Dataset, noise: ControlledNoise) -> ControlledNoise:
    """No rare value can be read off its own cell. That follows from the counts, not from a draw."""
    strengths, sparse = {}, list[str]()
    for name, column in dataset.features.items():
        known = dataset.rows - int(column.missing.sum())
        holders = column.counts() if isinstance(column, Categories) else np.zeros(0, np.intp)
        if 0 < known <= RARE_SHARE * dataset.rows:  # Having a value at all is the rare trait.
            holders, sparse = np.append(holders, max(known, MIN_HOLDERS)), [*sparse, name]
        rare = holders[(holders >= MIN_HOLDERS) & (holders <= RARE_SHARE * dataset.rows)]
        if len(rare):
            # A cell stays with probability 1/(1+s), and that is its disclosure.
            goal = DEFAULT_MAX_DISCLOSURE - chance_margin(DEFAULT_MAX_DISCLOSURE, rare.min())
            strengths[name] = rounded_into(1 / float(goal) - 1, _STRENGTHS)
        elif isinstance(column, Numbers) and not is_continuous(column):
            read_at = partial(_rare_levels_read, column)
            strengths[name] = lowest_passing(read_at, _STRENGTHS, DEFAULT_MAX_DISCLOSURE).setting
    return noise.at_least(noise.replace(column_strengths=strengths, redraw_missing=sparse))


def _rare_levels_read(column: Numbers, strength: float) -> float:
    """The highest disclosure of a code, or of lying above or below the commonest value."""
    counts = levelled(column).counts
    places, usual = np.arange(len(counts)), counts[:-1].argmax()
    values = np.array([places < usual, places > usual])
    if len(counts) <= FEW_VALUES + 1:
        values = np.vstack([values, np.eye(len(counts), dtype=bool)])
    values[:, -1] = False
    values = values[(values @ counts > 0) & (values @ counts <= RARE_SHARE * len(column))]
    moves = transition_matrix(counts, LevelNoise(strength=strength, kind="ordered"))
    holders, staying = values @ counts, (((values * counts) @ moves) * values).sum(axis=1)
    read = above_chance(staying / holders, holders / len(column))
    return float((read + chance_margin(DEFAULT_MAX_DISCLOSURE, holders)).max(initial=0.0))


def with_missing_hidden(
    linkage: BoundedLinkage, noise: ControlledNoise, subgroups: Sequence[Subgroup]
) -> ControlledNoise:
    """No strength hides missing cells, so they are redrawn where they alone expose a subgroup."""
    population = linkage.population
    crowds, most = population.crowds(noise.at(MAX_STRENGTH)), _ROOM_FOR_MISSING * linkage.aim
    exposed = [each.members for each in subgroups if np.mean(1 / crowds[each.members]) > most]
    if not exposed:
        return noise
    theirs = population.dataset.features.take(np.unique(np.concatenate(exposed)))
    telling = [name for name, column in theirs.items() if column.missing.any()]
    return noise.at_least(noise.replace(redraw_missing=telling))


def with_subgroups_hidden(
    linkage: BoundedLinkage, noise: ControlledNoise, subgroups: Sequence[Subgroup]
) -> ControlledNoise:
    """An exposed class gets more noise in its rows, and an exposed category in its column.

    The far end of a skewed column counts as a category. What this leaves is for the main strength.
    """
    population = linkage.population
    classes = [each for each in subgroups if each.column is None]
    categories = [*(each for each in subgroups if each.column), *_tails(population.dataset)]
    # Classes come first, as a category may be exposed only because its people's class is.
    for measured, raised in ((classes, _classes_raised), (categories, _columns_raised)):
        for _ in range(_MAX_ROUNDS):
            bounds = zip(measured, linkage.within(noise, measured), strict=True)
            excess = {each: bound / linkage.aim for each, bound in bounds if bound > linkage.aim}
            if not excess or noise == (noise := raised(population, noise, excess)):
                break
    return noise


def _classes_raised(
    population: Population, noise: ControlledNoise, excess: dict[Subgroup, float]
) -> ControlledNoise:
    assert population.dataset.label is not None
    raised, names = {}, (*population.dataset.label.names, "")
    for each, factor in excess.items():
        now = max(noise.strength or 0.0, (noise.class_strengths or {}).get(names[each.code], 0.0))
        raised[names[each.code]] = _stronger(now, factor**0.6, _STRENGTHS)
    return noise.at_least(noise.replace(class_strengths=raised))


def _columns_raised(
    population: Population, noise: ControlledNoise, excess: dict[Subgroup, float]
) -> ControlledNoise:
    """For each category, the column in which it stands out most: its own, or one much like it."""
    dataset, rng = population.prepared(noise), np.random.default_rng(0)
    exposed = sorted(excess, key=excess.__getitem__)
    now, everyone = noise.strengths(dataset), Members(np.arange(dataset.rows))
    drawn = (everyone.rows, *(each.members for each in exposed))
    people = np.concatenate([rng.choice(rows, _DRAWS) for rows in drawn])
    told = {}
    for name, (channel,) in zip(now, noise.channels(dataset, rng), strict=True):
        if now[name] < _COLUMN_STRENGTHS.highest:
            ratios = channel.marginal_ratios(everyone, people, channel.draw(people, rng))
            nats = -ratios.reshape(-1, _DRAWS).mean(axis=1)
            told[name] = nats[1:] - nats[0]
    raised = {}
    for place, each in enumerate(exposed if told else ()):
        name = max(told, key=lambda name: told[name][place])
        raised[name] = _stronger(now[name], excess[each], _COLUMN_STRENGTHS)
    return noise.at_least(noise.replace(column_strengths=raised))


def _stronger(strength: float, excess: float, allowed: SearchRange) -> float:
    """Linkage falls about as 1/(1+s) at first. Near its floor it hardly falls, so steps grow."""
    return rounded_into((1 + strength) * excess * (1.05 + strength / 40) - 1, allowed)


def _tails(dataset: Dataset) -> Iterator[Subgroup]:
    for name, column in dataset.features.numbers.items():
        cut = levelled(column)
        values, reached = cut.levels.values, np.cumsum(cut.counts[:-1])
        median = values[reached.searchsorted(reached[-1] / 2)]
        below, above = median - values[0], values[-1] - median
        if len(values) > FEW_VALUES and max(below, above) > _SKEWED * min(below, above):
            yield Subgroup(name, cut.codes, len(values) - 1 if above > below else 0)
