"""Agreeing on bands, counting every column against the label, and counting the best again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ppdm.common.basics.names import unqualified
from ppdm.common.data.table import Floats
from ppdm.common.model.asking import Asking, PublicFacts, count, cut, together
from ppdm.common.model.bands import Bands
from ppdm.common.model.queries import Band, Banding, Count
from ppdm.mining.from_counts.event import chosen_event
from ppdm.mining.from_counts.scorecard.evidence import (
    Candidate,
    Evidence,
    halved,
    merged,
    shares_of,
    weigh,
)
from ppdm.mining.from_counts.scorecard.rounds import DUMMIES, WORDS, Round, Scaled
from ppdm.secure.accounting import FURTHER_DELTA

_LEAST_CLARITY_OF_BANDS = 22
"""With fewer people for each standard deviation of noise, no cut or category is found."""
_FOR_BANDS, _FOR_FINER_BANDS = (0.07, 0.5), 0.06
_SCREENING, _LABEL = 0.55, 0.02
_MOST_BANDS, _MOST_COLUMNS, _MANY = 32, 36, 300
_CLARITY_PER_BAND = 8
_SCREENING_WORDS = 0.6 * WORDS
_PACKED = 3
"""With more columns in one table, its extra cells would add more noise than they save."""
_OWN_LOT, _OWN_PROMISE = 0.15, 0.4
"""A small budget goes first to other parties' columns, as the holder knows its own exactly."""


@dataclass(frozen=True, eq=False)
class Findings:
    classes: Floats
    """The training rows of each."""
    outcomes: list[int]
    """The event, or with more than two classes all of them."""
    columns: list[Evidence]
    """From the strongest."""


def agree_on_bands(facts: PublicFacts, rho: float) -> Asking[tuple[list[Bands], float, list[str]]]:
    """The bands of as many columns as the budget can tell anything of, their cost, and warnings."""
    config = facts.config
    time = config.time_at(facts.label.party)
    names = list(config.predictors or (name for name in facts.columns if name != time))
    fixed = [facts.bands[name] for name in names if name in facts.bands]
    names = [name for name in names if name not in facts.bands]
    least = (_LEAST_CLARITY_OF_BANDS / max(facts.people, 1)) ** 2
    warnings = []
    if names and not config.predictors:
        # Nothing is known of any column yet, so the choice is by lot. Each party has its turn.
        parties, efforts = np.array([unqualified(n)[0] for n in names]), _efforts(facts, names)
        _, party, offered = np.unique(parties, return_inverse=True, return_counts=True)
        is_own = parties == facts.label.party
        waits = efforts * offered[party] / np.where(is_own, _OWN_LOT, 1)
        drawn = np.argsort(np.random.default_rng(0).exponential(waits))
        tables = Round(0.8 * rho * _SCREENING, _SCREENING_WORDS).most_tables(
            2**_PACKED * facts.label.named
        )
        drawn = drawn[is_own[drawn] | (np.cumsum(~is_own[drawn]) <= _PACKED * max(tables, 1))]
        most = max(int(_FOR_BANDS[1] * rho / least / efforts.mean()), 3)
        if len(kept := np.sort(drawn[:most])) < len(names):
            warnings.append(
                f"The scorecard counted only {len(kept) + len(fixed):,} of the "
                f"{len(names) + len(fixed):,} columns, drawn by lot, as epsilon "
                f"{config.epsilon:g} cannot cover more for {facts.people:,} people. The best may "
                "be among the rest. Name the likeliest in the study file's `predictors`, or raise "
                "`epsilon`."
            )
        names = [names[place] for place in kept]
    if not names:
        return fixed, 0.0, warnings
    needed = least * _efforts(facts, names).sum() / rho
    cost = rho * float(np.clip(max(needed, 0.6 * needed**0.5), *_FOR_BANDS))
    return fixed + (yield from _cut(facts, names, cost)), cost, warnings


def _efforts(facts: PublicFacts, names: Sequence[str]) -> Floats:
    """Naming categories takes one histogram, and finding cuts takes several."""
    return np.array([0.5 if facts.columns[name] == "category" else 1 for name in names])


def _cut(facts: PublicFacts, names: Sequence[str], rho: float) -> Asking[list[Bands]]:
    efforts = _efforts(facts, names)
    each = rho / efforts.sum() * (1 - 1e-9)
    bands = int(np.clip(2 + facts.people * each**0.5 / _CLARITY_PER_BAND, 3, _MOST_BANDS))
    delta = FURTHER_DELTA / 8 / len(names) * (1 - 1e-9)
    return cut(
        [
            Banding(party=party, column=column, bands=bands, rho=each * effort, delta=delta)
            for (party, column), effort in zip(map(unqualified, names), efforts, strict=True)
        ]
    )


def _groups(clarity: float) -> int:
    """How many groups of bands are worth counting."""
    return int(np.clip(round(0.6 * clarity**0.5), 2, _MOST_BANDS))


def count_columns(
    facts: PublicFacts, bands: Sequence[Bands], rho: float, rho_of_bands: float
) -> Asking[tuple[Findings, float]]:
    """Two rounds. Also gives what finer bands cost, which all rows pay out of `rho`."""
    label, training = Band.named(facts.label), facts.people * (1 - facts.config.test_share)
    screening = Round(rho * _SCREENING, _SCREENING_WORDS)
    groups = _groups(
        screening.clarity(training / label.width, max(len(bands), 1), facts.people) / 2
    )
    candidates = [Candidate(each) for each in bands]
    [classes], _ = yield from together(
        count([Count(digits=[label], rho=rho * _LABEL, rows="training")]),
        _tally(facts, screening, candidates, [shares_of(each) for each in bands], groups),
    )
    sizes = np.maximum(classes.cells, max(classes.variance**0.5 / 2, 0.5))
    sized = facts.label.replace(sizes=facts.label.sizes or [*classes.cells, 0, 0])
    event = chosen_event(facts.config, sized)
    outcomes = [event] if label.width == 2 else list(range(label.width))
    candidates = [each for each in candidates if each.tallies]
    if not candidates:
        return Findings(sizes, outcomes, []), 0.0
    offered = len(facts.config.predictors or facts.columns)
    found = weigh(candidates, sizes, outcomes, offered)

    refining = Round(rho * (1 - _SCREENING - _LABEL), 0.15 * WORDS)
    shares = sizes / sizes.sum()
    telling = sizes.sum() * np.sqrt(shares @ (1 - shares) / label.width / (label.width - 1))
    wanted = 0.75 * refining.clarity(telling, 1, facts.people) ** 0.5
    most = int(np.clip(wanted, 2, max(_MOST_COLUMNS, len(found) / 15)))
    most = len(found) if facts.config.predictors else most
    best = np.argsort(
        [
            -each.promise * (_OWN_PROMISE if each.bands.party == facts.label.party else 1)
            for each in found
        ],
        kind="stable",
    )[:most]
    finalists, known = [candidates[place] for place in best], [found[p].shares for p in best]
    finer = 0.0
    own = [p for p, each in enumerate(finalists) if each.bands.name not in facts.bands]
    is_rough = facts.people * (rho_of_bands / len(bands)) ** 0.5 < _CLARITY_PER_BAND * _MOST_BANDS
    if own and is_rough and _FOR_FINER_BANDS * rho / len(own) > 6 * rho_of_bands / len(bands):
        finer = _FOR_FINER_BANDS * rho
        recut = yield from _cut(facts, [finalists[place].bands.name for place in own], finer)
        for place, each in zip(own, recut, strict=True):
            if each.named:
                finalists[place], known[place] = Candidate(each), shares_of(each)
    refining = Round(refining.rho - finer, refining.words)
    groups = _groups(refining.clarity(telling, len(finalists), facts.people))
    yield from _tally(facts, refining, finalists, known, groups)
    for place, finalist in zip(best, finalists, strict=True):
        if finalist.tallies:
            candidates[place] = finalist
    found = weigh(candidates, sizes, outcomes, offered)
    return Findings(sizes, outcomes, sorted(found, key=lambda each: -each.strength)), finer


def _tally(
    facts: PublicFacts,
    this: Round,
    candidates: Sequence[Candidate],
    shares: Sequence[Floats],
    groups: int,
) -> Asking[None]:
    """Where the upload would hold only a small sample for each, columns share a table."""
    dummies = DUMMIES * groups * facts.label.named * (len(candidates) / this.rho) ** 0.5
    is_packed = len(candidates) * (facts.people + dummies) > this.words and len(candidates) > _MANY
    packs: list[list[tuple[Candidate, Band]]] = []
    for candidate, known in zip(candidates, shares, strict=True):
        bands, party = candidate.bands, candidate.bands.party
        digit = halved(bands, known) if is_packed else merged(bands, known, groups)
        if digit.width < 2:
            continue
        if not (
            is_packed
            and packs
            and packs[-1][0][0].bands.party == party != facts.label.party
            and len(packs[-1]) < _PACKED
        ):
            packs.append([])
        packs[-1].append((candidate, digit))
    label = Band.named(facts.label)
    tables = yield from this.ask(facts, [[*(digit for _, digit in pack), label] for pack in packs])
    for pack, table in zip(packs, tables, strict=True):
        for axis, (candidate, digit) in enumerate(pack):
            cells = np.moveaxis(table.cells, axis, 0).reshape(digit.width, -1, label.width)
            summed = Scaled(cells.sum(axis=1), table.variance * cells.shape[1], table.scale)
            candidate.tallies.append((digit, summed))
