"""Linkage by attack: the share of released rows whose owner an attacker names.

It serves where a method states no likelihood. The attacker learns one, applies Bayes' rule, and
matches rows to people one to one.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from ppdm.common.basics.threads import cores, on_all_cores, one_blas_thread
from ppdm.common.data.table import Floats, Positions, Rows
from ppdm.measures.linkage.assignment import named_rightly
from ppdm.measures.linkage.blocking import BlockingKeys
from ppdm.measures.linkage.channels import (
    CategoryChannel,
    Channel,
    Costs,
    NumberChannel,
    learned_costs,
)
from ppdm.measures.linkage.matching import Candidates, Keys, Targets, all_costs, linked_shares
from ppdm.measures.linkage.regression import (
    Regression,
    Standardised,
    Whitening,
    as_ranks,
    as_values,
)
from ppdm.measures.linkage.subgroups import MIN_CATEGORY, Subgroup
from ppdm.measures.moments import sample_rows

FOLDS = 5
"""Each fifth of the rows is scored with what the other four taught."""
MAX_MATCHED_ROWS, MAX_MATCHED_PAIRS = 20_000, 25_000_000
"""Up to these, everyone is matched at once: 100 MB, and about a second."""
MIN_TARGETS, MAX_TARGETS = 2000, 5000
"""Beyond, so many rows are each compared with all people: a 95% interval of ±0.02 or ±0.01."""
MATCHING_GAIN = 1.0
"""A sample of rows cannot be matched one to one, so a share b by Bayes' rule is raised by
MATCHING_GAIN · b² (1 − b). `python -m benchmarks.attacks` checks that against whole tables."""
_PILOT_TARGETS, _PILOT_PEOPLE = 1000, 10_000
_CELLS_AT_ONCE = 2**17
_MAX_BATCHES, _MIN_BATCH = 8, 256


@dataclass(frozen=True)
class Linkage:
    share: float
    targets: int
    """How many rows the share rests on."""
    by_subgroup: Floats


@dataclass(frozen=True)
class _Likelihood:
    """−2 log P(released row | person): a squared distance, plus a cost for each channel."""

    keys: Keys
    whitening: Whitening | None
    channels: Sequence[Channel]
    costs: Sequence[Costs]

    def targets(self, rows: Positions) -> Targets:
        starts = np.zeros((len(rows), len(self.channels)), np.intp)
        scales, offset = np.zeros(starts.shape), 0
        for i, (channel, each) in enumerate(zip(self.channels, self.costs, strict=True)):
            shown = channel.released(rows)
            starts[:, i], scales[:, i] = offset + each.starts[shown], each.scales[shown]
            offset += len(each.costs)
        costs = np.concatenate([np.zeros(0), *(each.costs for each in self.costs)])
        points = self.whitening.released_rows(rows) if self.whitening else np.zeros((len(rows), 0))
        return Targets(points, starts, scales, costs, self.people(rows))

    def people(self, rows: Positions) -> Candidates:
        run: Rows = rows
        if (np.diff(rows) == 1).all():
            run = slice(rows[0], rows[-1] + 1)
        codes = np.empty((len(rows), len(self.channels)), np.int32)
        for i, (channel, each) in enumerate(zip(self.channels, self.costs, strict=True)):
            codes[:, i] = each.recoded[channel.original(run)]
        points = self.whitening.people(run) if self.whitening else np.zeros((len(rows), 0))
        return Candidates(rows, points, codes, self.keys[run])

    def linked(self, targets: Positions, among: Positions) -> Floats:
        """Bayes' rule: each target row names the person who was likeliest to leave as it."""
        aimed = self.targets(targets)
        step = max(_CELLS_AT_ONCE // (aimed.points.shape[1] + len(self.channels) + 1), 1024)
        # In a sorted table, a target's rivals would otherwise all come late.
        starts = np.random.default_rng(0).permutation(np.arange(0, len(among), step))
        return linked_shares(aimed, (self.people(among[start : start + step]) for start in starts))


@one_blas_thread
def attacked_linkage(
    blocking: BlockingKeys, sample: Positions, subgroups: Sequence[Subgroup], approximate: bool
) -> Linkage:
    """`sample` is the rows to learn from. An approximate attack tries one likelihood, not three."""
    rows = len(blocking.keys)
    keys, sizes = np.unique(blocking.keys, return_counts=True)
    crowds = (sizes[keys.searchsorted(blocking.keys[each.members])] for each in subgroups)
    guessing = Linkage(len(sizes) / rows, rows, np.array([np.mean(1 / each) for each in crowds]))
    if len(sizes) == rows or not (blocking.noisy_numbers or blocking.noisy_categories):
        return guessing
    whole = rows <= MAX_MATCHED_ROWS and sizes @ sizes <= MAX_MATCHED_PAIRS
    if whole:
        order = np.random.default_rng(0).permutation(rows)
        folds = [np.sort(fold) for fold in np.array_split(order, min(FOLDS, rows))]
    else:
        width = len(blocking.noisy_numbers) + len(blocking.noisy_categories)
        affordable = 2_500_000_000 // (rows * max(width, 10))
        count = min(max(affordable, MIN_TARGETS), MAX_TARGETS, rows // 2)
        targets = sample_rows(rows, count, stream=2)
        panels = _panels(subgroups, targets)
        folds = [np.unique(np.concatenate([targets, *panels]))]
    training = [np.setdiff1d(sample, fold, assume_unique=True) for fold in folds]
    best = _strongest(list(_likelihoods(blocking, sample, training, approximate)), folds)
    if whole:
        linked = _matched(best, folds)
        share, count = linked.mean(axis=1).max(), rows
        within = [linked[:, each.members].mean(axis=1).max() for each in subgroups]
    else:
        linked = _sampled(best[0], folds[0])
        share, *within = (
            with_matching_gain(math.fsum(linked[each]) / max(len(each), 1))
            for each in (targets, *panels)
        )
    by_subgroup = np.maximum(within, guessing.by_subgroup).round(12)
    return Linkage(max(float(share), guessing.share), count, by_subgroup)


def _panels(subgroups: Sequence[Subgroup], targets: Positions) -> list[Positions]:
    """Each subgroup's rows to attack. Those with too few targets get more, the smallest first."""
    panels = [targets[each.holds(targets)] for each in subgroups]
    short = [place for place, panel in enumerate(panels) if len(panel) < MIN_CATEGORY]
    short.sort(key=lambda place: (bool(subgroups[place].column), len(subgroups[place].members)))
    for rank, place in enumerate(short):
        members, is_affordable = subgroups[place].members, rank < len(targets) / MIN_CATEGORY
        panels[place] = members[sample_rows(len(members), MIN_CATEGORY * is_affordable)]
    return panels


def _likelihoods(
    blocking: BlockingKeys, sample: Positions, training: Sequence[Positions], approximate: bool
) -> Iterator[list[_Likelihood]]:
    """Each kind of likelihood, learned on each training set."""
    keys, numbers = blocking.keys, blocking.noisy_numbers
    categories = [CategoryChannel(each) for each in blocking.noisy_categories]
    category_costs = learned_costs(categories, training)
    # Normal errors on the values suit added noise and rotation. On ranks, they suit slight noise
    # on skewed columns, which the channels' grid is too coarse for.
    for scale in (as_values, as_ranks) if numbers else ():
        before, after = (Standardised(side, sample, scale) for side in zip(*numbers, strict=True))
        fits = (Regression(before, after, np.searchsorted(sample, rows)) for rows in training)
        yield [
            _Likelihood(keys, fit.whitening(), categories, costs)
            for fit, costs in zip(fits, category_costs, strict=True)
        ]
        if approximate:
            return
    channels = [NumberChannel(before, after, sample) for before, after in numbers]
    yield [
        _Likelihood(keys, None, [*channels, *categories], [*own, *costs])
        for own, costs in zip(learned_costs(channels, training), category_costs, strict=True)
    ]


def _strongest(kinds: Sequence[list[_Likelihood]], folds: Sequence[Positions]) -> list[_Likelihood]:
    """The kind that links the most in a trial."""
    if len(kinds) == 1:
        return kinds[0]
    step = -(-sum(map(len, folds)) // _PILOT_TARGETS)
    tried = [fold[::step].copy() for fold in folds]
    among = sample_rows(len(kinds[0][0].keys), _PILOT_PEOPLE, stream=1)

    def linked(kind: list[_Likelihood]) -> float:
        return sum(each.linked(rows, among).sum() for each, rows in zip(kind, tried, strict=True))

    return max(kinds, key=linked)


def _matched(likelihoods: Sequence[_Likelihood], folds: Sequence[Positions]) -> Floats:
    """Each row's share of a right link: by Bayes' rule, and by one-to-one matching."""
    keys = likelihoods[0].keys
    linked = np.zeros((2, len(keys)))
    for block in _whole_blocks(keys):
        costs = np.empty((len(block), len(block)), np.float32)
        for likelihood, fold in zip(likelihoods, folds, strict=True):
            if (own := np.isin(block, fold)).any():
                costs[own] = all_costs(likelihood.targets(block[own]), likelihood.people(block))
        linked[:, block] = named_rightly(costs)
    return linked


def _whole_blocks(keys: Keys) -> Iterator[Positions]:
    """The rows of one block at a time, or of several small ones."""
    order = np.argsort(keys, kind="stable")
    start = 0
    for stop in (np.flatnonzero(np.diff(keys[order])) + 1).tolist():
        if stop - start >= _MIN_BATCH:
            yield order[start:stop]
            start = stop
    yield order[start:]


def _sampled(likelihood: _Likelihood, targets: Positions) -> Floats:
    """Bayes' rule on the targets, each batch against the only people who could be theirs."""
    keys = likelihood.keys
    wanted = np.unique(keys[targets])
    place = np.searchsorted(wanted, keys).clip(max=len(wanted) - 1)
    batches = np.where(wanted[place] == keys, place % _MAX_BATCHES, -1).astype(np.int8)

    count = min(len(wanted), _MAX_BATCHES)
    parts = -(-cores() // count)

    linked = np.zeros(len(keys))

    def attack(job: tuple[int, int]) -> None:
        batch, part = job
        if len(own := targets[batches[targets] == batch][part::parts]):
            linked[own] = likelihood.linked(own, np.flatnonzero(batches == batch))

    on_all_cores(attack, product(range(count), range(parts)))
    return linked


def with_matching_gain(share: float) -> float:
    return min(share + MATCHING_GAIN * share**2 * (1 - share), 1.0)
