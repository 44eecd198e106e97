"""The joint pattern metrics, where the budget of counts pays for only some pairs of columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ppdm.common.data.table import Floats
from ppdm.common.model.metrics import JointPatterns
from ppdm.measures.utility.patterns import Counts, metrics_of_tally

RESAMPLES = 400
_SHARES = ("hiding_failure", "misses_cost", "artifactual_patterns")
_KEPT, _LOST, _MADE_UP = (1, 1), (1, 0), (0, 1)


@dataclass(frozen=True)
class Stratum:
    """The sensitive pairs, or the others."""

    sensitive: bool
    pairs: int
    sampled: Sequence[Counts]
    """The tallies of a random sample of them."""


def joint_patterns(
    known: Counts, strata: Sequence[Stratum], any_sensitive: bool, doubts: Sequence[Counts] = ()
) -> JointPatterns:
    """`known` is the tally of the pairs that the parties counted at home.

    `doubts` has, for each pair that was counted with noise, RESAMPLES draws of its tally's error.
    """
    seen = known + sum(sum(stratum.sampled) for stratum in strata)
    partial = [stratum for stratum in strata if len(stratum.sampled) < stratum.pairs]
    if not partial and not doubts:
        return JointPatterns(**dict(metrics_of_tally(seen, any_sensitive)))
    unseen = sum(
        np.mean(each.sampled, axis=0) * (each.pairs - len(each.sampled))
        for each in partial
        if each.sampled
    )
    estimate = metrics_of_tally(np.rint(seen + unseen).astype(np.int64), any_sensitive)
    rng = np.random.default_rng(0)
    resampled = [
        metrics_of_tally(np.rint(tally).astype(np.int64), any_sensitive)
        for tally in seen + sum(doubts) + sum(_unseen_tallies(each, rng) for each in partial)
    ]
    intervals = {}
    for name in _SHARES:
        if (share := getattr(estimate, name)) is not None:
            shares = [each for other in resampled if (each := getattr(other, name)) is not None]
            low, high = np.quantile(shares or [0, 1], (0.025, 0.975)).tolist()
            intervals[f"{name}_ci"] = (min(low, share), max(high, share))
    return JointPatterns(**dict(estimate), **intervals)


def _unseen_tallies(stratum: Stratum, rng: np.random.Generator) -> Floats:
    """What the pairs outside the sample may hold, by the Bayesian bootstrap.

    One imagined pair for each fate of a pattern keeps the interval open where the sample happens
    to hold none of a kind.
    """
    imagined = np.zeros((3, 2, 2, 2))
    for place, fate in enumerate((_KEPT, _LOST, _MADE_UP)):
        imagined[place, int(stratum.sensitive), *fate] = 1
    tallies = np.concatenate([np.reshape(stratum.sampled, (-1, 2, 2, 2)), imagined])
    weights = rng.dirichlet(np.ones(len(tallies)), RESAMPLES)
    repeats = rng.multinomial(stratum.pairs - len(stratum.sampled), weights)
    return np.tensordot(repeats, tallies, 1)
