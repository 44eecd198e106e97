"""The scores of the linkage bound: log P(y | person) − log Q(y), for fresh releases y.

The bound holds for any Q that is fixed before the person is drawn, and is tightest where Q is the
true distribution of released rows. Here Q is the mixture over the people of the person's class.
In a class too large for that, it is the mixture over a fixed sample of them, blended with the
product of the columns' own distributions.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, pairwise, product

import numpy as np
from numpy.random import Generator

from ppdm.common.data.table import Floats, Positions
from ppdm.measures.moments import sample_rows
from ppdm.sanitizers.base import Sanitizer
from ppdm.sanitizers.bound.missing_patterns import MAX_CLASS, reweighed
from ppdm.sanitizers.bound.mixture import mixture_ratios
from ppdm.sanitizers.bound.population import MIN_RIVALS, Blocks, Population
from ppdm.sanitizers.channels import Channel, Members

DRAWS = 4000
_WORK = 1_500_000_000
"""Draws × rivals × columns for so many draws, beyond which a class is sampled."""
_COLUMNS_PER_SUM = 6
"""Summing over the rivals for one prefix costs about as much as so many columns."""
_PILOT_DRAWS = 256
_BLENDS = np.array([0.01, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 0.99])


def information_densities(
    population: Population,
    sanitizer: Sanitizer,
    people: Positions,
    rng: Generator,
    *,
    counts_label: bool,
    prefixes: Sequence[int] | None = None,
    rivals: int | None = None,
    ceiling: float | None = None,
) -> Floats:
    """A density for each of `people`, who are row positions, and a row of them for each prefix.

    A prefix k is a release of the dataset's first k features; without any, all are released.
    `counts_label` adds what the label itself tells, which one party alone must do. `rivals` caps
    the people in Q's mixture: fewer are quicker, and the bound is then a little looser.
    A joint study's `ceiling` lets Q make room for rare patterns of missing cells.
    """
    dataset, classes = population.dataset, population.classes
    widths = [len(dataset.features)] if prefixes is None else list(prefixes)
    if not all(0 <= width <= len(dataset.features) for width in widths):
        raise ValueError("A prefix must count some of the dataset's features.")
    people = np.asarray(people, np.intp)
    wanted = sorted(set(widths) - {0})
    by_width = {width: np.zeros(len(people)) for width in (0, *wanted)}
    # Independent columns serve every prefix in one pass.
    passes = [wanted] if sanitizer.independent_columns and wanted else [[each] for each in wanted]
    for (settings, own), stops in product(sanitizer.by_class(dataset, people), passes):
        first = population.prepared(sanitizer).releasing_only(list(dataset.features)[: stops[-1]])
        columns = settings.channels(first, rng)
        steps = [list(chain(*columns[start:stop])) for start, stop in pairwise([0, *stops])]
        work = _WORK * len(people[own]) // len(people) // len(passes)
        found = _densities(steps, classes, people[own], rng, work, rivals)
        for width, row in zip(stops, found, strict=True):
            if sanitizer.independent_columns and ceiling and (rivals or MIN_RIVALS) >= MAX_CLASS:
                row += reweighed(chain(*columns[:width]), classes, ceiling, people[own])
            by_width[width][own] = row
    densities = np.array([by_width[width] for width in widths]).reshape(len(widths), len(people))
    if counts_label or dataset.has_record is not None:
        densities -= np.log(classes.sizes[classes.codes[people]] / dataset.rows)
    return densities


def stratified_densities(
    population: Population,
    sanitizer: Sanitizer,
    people: Positions,
    rng: Generator,
    rivals: int | None = None,
) -> Floats:
    """The scores of a whole release with its label.

    Here Q gives each stratum exactly its share of the people, so a caller can weigh them anew.
    """
    dataset, blocks = population.prepared(sanitizer), population.blocks(sanitizer)
    densities = -np.log(blocks.sizes[blocks.codes[people]] / dataset.rows)
    for settings, own in sanitizer.by_class(dataset, people):
        channels = list(chain(*settings.channels(dataset, rng)))
        work = _WORK * len(people[own]) // DRAWS
        densities[own] += _densities([channels], blocks, people[own], rng, work, rivals)[0]
    return np.asarray(densities)


def _densities(
    steps: list[list[Channel]],
    blocks: Blocks,
    people: Positions,
    rng: Generator,
    work: int,
    rivals: int | None = None,
) -> Floats:
    """A row for each step, which adds its channels to those of the steps before."""
    cost = sum(len(step) + _COLUMNS_PER_SUM for step in steps) * max(len(people), 1)
    most_rivals = rivals or max(work // cost, MIN_RIVALS)
    densities = np.zeros((len(steps), len(people)))
    for code in np.unique(blocks.codes[people]).tolist():
        members, own = blocks.members(code), blocks.codes[people] == code
        if len(steps) == len(steps[0]) == 1 and steps[0][0].marginal_is_exact:
            densities[:, own] = -_Draws(steps, people[own], rng).product_ratios(members)
        elif len(members.rows) <= most_rivals:
            densities[:, own] = -_Draws(steps, people[own], rng).mixture_ratios(members.rows)
        else:
            densities[:, own] = -_blended_ratios(steps, members, most_rivals, people[own], rng)
    return densities


def _blended_ratios(
    steps: list[list[Channel]], members: Members, most: int, people: Positions, rng: Generator
) -> Floats:
    """The blend is chosen on draws of its own, so that Q does not depend on those it scores."""
    pilot = rng.choice(members.rows, _PILOT_DRAWS)
    draws = _Draws(steps, np.concatenate([pilot, people]), rng)
    mixture = draws.mixture_ratios(members.rows[sample_rows(len(members.rows), most)])
    product = draws.product_ratios(members)

    def blended(share: Floats, which: slice) -> Floats:
        ratios: Floats = np.logaddexp(
            np.log(share) + product[:, which], np.log1p(-share) + mixture[:, which]
        )
        return ratios

    fits = blended(_BLENDS[:, None, None], slice(_PILOT_DRAWS)).mean(axis=2)
    return blended(_BLENDS[fits.argmax(axis=0), None], slice(_PILOT_DRAWS, None))


class _Draws:
    """Fresh releases of some people. Each ratio is log Q(y) − log P(y | person), by step."""

    def __init__(self, steps: list[list[Channel]], people: Positions, rng: Generator) -> None:
        self._people = people
        self._steps = [[(channel, channel.draw(people, rng)) for channel in step] for step in steps]

    def product_ratios(self, members: Members) -> Floats:
        ratios = np.zeros((len(self._steps), len(self._people)))
        for row, step in zip(ratios, self._steps, strict=True):
            for channel, cells in step:
                row += channel.marginal_ratios(members, self._people, cells)
        return np.cumsum(ratios, axis=0)

    def mixture_ratios(self, rivals: Positions) -> Floats:
        return mixture_ratios(self._steps, self._people, rivals)
