"""The flags to pass to `ppdm-client submit`: the best variant that a client would really send.

Variants are ranked by their mean score over the grid's models, since a party picks the method and
the operator picks the models. The best is recommended if it passes these checks:

- A tuned variant meets the ceiling in every repeat. Its flags leave the main setting out, so that
  `submit` tunes it again on the rows that really match.
- A fixed setting keeps the whole 95% interval of its risk under the ceiling, as a client draws new
  noise. It gives way to the tuned form of the same method.
- The release is made once more, with new noise, on the whole file (up to two million cells).

The flags include the columns that were dropped, kept or marked, and the reader's options.
"""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ppdm.common.basics import progress
from ppdm.common.basics.errors import PpdmError
from ppdm.common.model.options import Protection, ReaderOptions
from ppdm.compare.datasets import PreparedDataset
from ppdm.compare.grid import BASELINE, Grid, Variant
from ppdm.compare.rankings import Ranking
from ppdm.compare.statistics import corrected_t
from ppdm.measures.anonymity.small_classes import with_small_classes_pooled
from ppdm.sanitizers.protection import protect

SIGNIFICANCE = 0.05
_MAX_REHEARSALS = 5


@dataclass(frozen=True)
class Recommendation:
    ranking: Ranking
    flags: tuple[str, ...]
    selection: str
    classifier: str
    """The model that did best under this variant."""
    as_good: tuple[Ranking, ...]
    """Other candidates that the folds cannot tell from it."""
    rivals: int
    """How many candidates ranked below it."""

    @property
    def command_line(self) -> str:
        return shlex.join(self.flags)


def recommend(
    dataset: PreparedDataset, rankings: Sequence[Ranking], grid: Grid, reader: ReaderOptions
) -> Recommendation | None:
    ranked = candidates(rankings, grid.max_risk)
    for place, best in enumerate(ranked[:_MAX_REHEARSALS]):
        if _passes_rehearsal(dataset, best.variant, grid):
            selection, classifier = max(best.by_model, key=best.by_model.__getitem__)
            rivals = ranked[place + 1 :]
            as_good = tuple(own for own in rivals if not _beats(best, own, grid.folds))
            flags = _flags(dataset, best.variant, grid.max_risk, reader)
            return Recommendation(best, flags, selection, classifier, as_good, len(rivals))
    return None


def candidates(rankings: Sequence[Ranking], ceiling: float) -> list[Ranking]:
    """Best first. A tuned variant stands for its family, as it follows the rows that match."""
    passing = [
        own
        for own in rankings
        if own.variant != BASELINE and own.score is not None and own.clears(ceiling)
    ]
    tuned = [own.variant for own in passing if own.variant.is_tuned]
    distinct = (own for own in passing if own.variant.is_tuned or own.variant.family not in tuned)
    return sorted(distinct, key=lambda own: -(own.score or 0))


def _beats(first: Ranking, second: Ranking, folds: int) -> bool:
    ahead, behind = (own.to_numpy() for own in first.by_fold.align(second.by_fold, join="inner"))
    return len(ahead) > 1 and corrected_t(ahead, behind, folds).p <= SIGNIFICANCE


def _passes_rehearsal(dataset: PreparedDataset, variant: Variant, grid: Grid) -> bool:
    """Make the release as `submit` does, on new noise and on the rows that the sample left out."""
    progress.step(f"Trying {variant.name} on {dataset.name} as a client would")
    protection = Protection(
        method=variant.method, settings=variant.settings, max_risk=grid.max_risk
    )
    rng = np.random.default_rng([grid.seed, 1])
    try:
        for data in dataset.rehearsal.parties():
            protect(with_small_classes_pooled(data, grid.max_risk), protection, rng)
    except PpdmError:
        return False
    return True


def _flags(
    dataset: PreparedDataset, variant: Variant, ceiling: float, reader: ReaderOptions
) -> tuple[str, ...]:
    options = {
        "method": variant.method,
        "set": tuple(variant.assignments),
        "max_risk": ceiling,
        **dataset.roles.model_dump(exclude_defaults=True),
        **reader.model_dump(exclude_defaults=True),
    }
    flags = []
    for name, given in options.items():
        flag = "--" + name.replace("_", "-")
        for value in map(str, given if isinstance(given, tuple) else [given]):
            flags += [f"{flag}={value}"] if value.startswith("-") else [flag, value]
    return tuple(flags)
