"""The scores of the linkage bound: log P(y | person) − log Q(y), for fresh releases y.

The bound holds for any Q that is fixed before the person is drawn, and is tightest where Q is the
true distribution of released rows. Here Q is the mixture over the people of the person's class.
In a class too large for that, it is the mixture over a fixed sample of them, blended with the
product of the columns' own distributions.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.random import Generator

from ppdm.common.basics.kernels import fast_kernel
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.mask import Mask
from ppdm.common.data.table import Categories, Floats, Positions, Table
from ppdm.measures.anonymity.classes import equivalence_classes
from ppdm.measures.moments import sample_rows
from ppdm.sanitizers.base import Sanitizer
from ppdm.sanitizers.channels import Channel, Ratios, Values
from ppdm.sanitizers.missing_patterns import MAX_CLASS, reweighed
from ppdm.sanitizers.preparation import prepared

_MIN_RIVALS = 2048
_WORK = 1_500_000_000
"""Draws × rivals × columns in one call, beyond which a class is sampled."""
_COLUMNS_PER_SUM = 6
"""Summing over the rivals for one prefix costs about as much as so many columns."""
_RATIOS_AT_ONCE = 2**18
_RIVALS_AT_ONCE = 2048
_MAX_RATIO = 60
"""Beyond e^±60, no likelihood ratio moves a bound, and float32 is slow."""
_PILOT_DRAWS = 256
_BLENDS = np.array([0.01, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 0.99])


def information_scores(
    dataset: Dataset,
    sanitizer: Sanitizer,
    people: Positions,
    rng: Generator,
    *,
    counts_label: bool,
    prefixes: Sequence[int] | None = None,
    rivals: int | None = None,
    ceiling: float | None = None,
) -> Floats:
    """A score for each of `people`, who are row positions, and a row of them for each prefix.

    A prefix k is a release of the dataset's first k features; without any, all are released.
    `counts_label` adds what the label itself tells, which one party alone must do. `rivals` caps
    the people in Q's mixture: fewer are quicker, and the bound is then a little looser.
    A joint study's `ceiling` lets Q make room for rare patterns of missing cells.
    """
    widths = [len(dataset.features)] if prefixes is None else list(prefixes)
    if not all(0 <= width <= len(dataset.features) for width in widths):
        raise ValueError("A prefix must count some of the dataset's features.")
    people = np.asarray(people, np.intp)
    names = list(dataset.features)
    classes = _classes(dataset)

    def channels_of(width: int) -> list[list[Channel]]:
        first = dataset.with_features(dataset.features.select(names[:width]))
        return sanitizer.channels(prepared(first, sanitizer), rng)

    wanted = sorted(set(widths) - {0})
    by_width = {0: np.zeros(len(people))}
    if sanitizer.independent_columns and wanted:
        columns = channels_of(wanted[-1])
        steps = [
            [channel for column in columns[start:stop] for channel in column]
            for start, stop in zip([0, *wanted], wanted, strict=False)
        ]
        found = _scores(steps, classes, people, rng, _WORK, rivals)
        by_width.update(zip(wanted, found, strict=True))
        if ceiling and (rivals or _MIN_RIVALS) >= MAX_CLASS:
            for width in wanted:
                by_width[width] += reweighed(chain(*columns[:width]), classes, ceiling)[people]
    else:
        for width in wanted:
            step = [channel for column in channels_of(width) for channel in column]
            by_width[width] = _scores([step], classes, people, rng, _WORK // len(wanted), rivals)[0]
    scores = np.array([by_width[width] for width in widths]).reshape(len(widths), len(people))
    if counts_label or dataset.has_record is not None:
        scores -= np.log(np.bincount(classes + 1)[classes[people] + 1] / dataset.rows)
    return scores


def stratified_scores(
    dataset: Dataset, sanitizer: Sanitizer, people: Positions, rng: Generator, mask: Mask | None
) -> tuple[Floats, Positions]:
    """The scores of a whole release with its label, and every row's stratum.

    A stratum is the people whose rows show the same for certain: the label and the missing cells.
    Here Q gives each stratum exactly its share of the people, so a caller can weigh them anew.
    """
    columns = sanitizer.channels(prepared(dataset, sanitizer, mask), rng)
    channels = [channel for column in columns for channel in column]
    classes = _classes(dataset)
    shown = [classes, *(codes for each in channels if (codes := each.certain()) is not None)]
    varying = (codes[: dataset.rows].astype(np.int32) for codes in shown if codes.any())
    table = {str(i): Categories(codes, ()) for i, codes in enumerate(varying)}
    strata = equivalence_classes(Table(table, dataset.rows))
    blocks = _blocks(strata, classes)
    within = _scores([channels], blocks, people, rng, _WORK)[0]
    return within - np.log(np.bincount(blocks)[blocks[people]] / dataset.rows), strata


def _blocks(strata: Positions, classes: Values) -> Positions:
    """A large stratum is a block. Small ones of one class share a block that is never sampled."""
    sizes, half = np.bincount(strata), _MIN_RIVALS // 2
    is_small = sizes <= half
    lots = np.where(is_small, np.cumsum(sizes * is_small) // half, -1 - np.arange(len(sizes)))
    keys = lots[strata] * (int(classes.max()) + 2) + classes + 1
    blocks: Positions = np.unique(keys, return_inverse=True)[1]
    return blocks


def _classes(dataset: Dataset) -> Values:
    """What the aggregator knows of each row for certain: the label, and who has a record here."""
    classes = np.zeros(dataset.rows, np.int32) if dataset.label is None else dataset.label.codes
    if dataset.has_record is None:
        return classes
    return (2 * (classes + 1) + dataset.has_record).astype(np.int32)


def _scores(
    steps: list[list[Channel]],
    classes: Values,
    people: Positions,
    rng: Generator,
    work: int,
    rivals: int | None = None,
) -> Floats:
    """A row for each step, which adds its channels to those of the steps before."""
    cost = sum(len(step) + _COLUMNS_PER_SUM for step in steps) * max(len(people), 1)
    most_rivals = rivals or max(work // cost, _MIN_RIVALS)
    scores = np.zeros((len(steps), len(people)))
    for code in np.unique(classes[people]):
        members, own = np.flatnonzero(classes == code), classes[people] == code
        if len(steps) == len(steps[0]) == 1 and steps[0][0].marginal_is_exact:
            scores[:, own] = -_Draws(steps, people[own], rng).product_ratios(members)
        elif len(members) <= most_rivals:
            scores[:, own] = -_Draws(steps, people[own], rng).mixture_ratios(members)
        else:
            scores[:, own] = -_blended_ratios(steps, members, most_rivals, people[own], rng)
    return scores


def _blended_ratios(
    steps: list[list[Channel]], members: Positions, most: int, people: Positions, rng: Generator
) -> Floats:
    """The blend is chosen on draws of its own, so that Q does not depend on those it scores."""
    pilot = rng.choice(members, _PILOT_DRAWS)
    draws = _Draws(steps, np.concatenate([pilot, people]), rng)
    mixture = draws.mixture_ratios(members[sample_rows(len(members), most)])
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

    def product_ratios(self, members: Positions) -> Floats:
        ratios = np.zeros((len(self._steps), len(self._people)))
        for row, step in zip(ratios, self._steps, strict=True):
            for channel, cells in step:
                row += channel.marginal_ratios(members, self._people, cells)
        return np.cumsum(ratios, axis=0)

    def mixture_ratios(self, rivals: Positions) -> Floats:
        totals = np.zeros((len(self._steps), len(self._people)))
        lots = np.array_split(rivals, math.ceil(len(rivals) / _RIVALS_AT_ONCE))
        at_once = _RATIOS_AT_ONCE // len(lots[0])
        for start in range(0, len(self._people), at_once):
            block = slice(start, start + at_once)
            people = self._people[block]
            for lot in lots:
                ratios = np.zeros((len(lot), len(people)), np.float32)
                for total, step in zip(totals[:, block], self._steps, strict=True):
                    for channel, cells in step:
                        channel.add_ratios(ratios, lot, people, cells[block])
                    _add_exponentials(total, ratios)
        return np.log(totals / len(rivals))


@fast_kernel
def _add_exponentials(totals: Floats, ratios: Ratios) -> None:
    """totals += exp(ratios).sum(axis=0), in arithmetic that vectorizes.

    e^x is (e^(x/128))^128, and a cubic stands for the inner one. A cubic is never too high, which
    errs on the bound's safe side, and for x within ±10 the result is right to 2 in 10,000.
    """
    one, limit = np.float32(1), np.float32(_MAX_RATIO)
    half, sixth, step = np.float32(1 / 2), np.float32(1 / 6), np.float32(1 / 128)
    sums = np.zeros(len(totals), np.float32)
    for i in range(len(ratios)):
        row = ratios[i]
        for j in range(len(row)):
            x = row[j]
            x = x if x > -limit else -limit
            x = (x if x < limit else limit) * step
            power = one + x * (one + x * (half + x * sixth))
            for _ in range(7):
                power *= power
            sums[j] += power
    for j in range(len(totals)):
        totals[j] += sums[j]
