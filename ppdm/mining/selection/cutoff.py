"""Where to cut a ranking of columns: at a number, at the mean, or where validation says.

A low score does not show that a column is useless: it may matter only together with another.
Validation allows for that, and the mean does not.
"""

from collections.abc import Mapping

import numpy as np

from ppdm.common.basics.threads import on_all_cores
from ppdm.common.data.table import Flags, Floats
from ppdm.mining.examples import Examples
from ppdm.mining.selection.base import Selection, Threshold
from ppdm.mining.selection.validation import LONG_SAMPLE, OutOfBagScore, Validator

_AUC_TOLERANCE = 0.005
_LOSS_TOLERANCE = 0.002
_MAX_CANDIDATES = 10
_MIN_ROWS = 30


def cut(
    scores: Mapping[str, float], threshold: Threshold, examples: Examples, note: str | None = None
) -> Selection:
    """Keep the columns that score at least the cut-off, and never none at all."""
    if not scores:
        return Selection(scores, ())
    values = np.array(list(scores.values()))
    best, warning = float(values.max()), None
    if threshold == "auto":
        cutoff, remark = _validated_cutoff(values, examples)
        note = note or remark
    elif threshold == "mean":
        cutoff = min(round(float(values.mean()), 12), best)
    else:
        cutoff = float(threshold)
    if cutoff > best:
        warning = (
            f"No column scores {cutoff:g} or more, so the cut-off is the best score, {best:.3g}. "
            'Lower selection_threshold, or use "auto".'
        )
        cutoff = best
    selected = tuple(name for name, score in scores.items() if score >= cutoff)
    return Selection(scores, selected, cutoff, note, warning)


def _validated_cutoff(scores: Floats, examples: Examples) -> tuple[float, str | None]:
    cutoffs = _candidates(scores)
    if len(cutoffs) == 1:
        return cutoffs[0], None
    if examples.rows < _MIN_ROWS or np.count_nonzero(examples.label.counts() > 1) < 2:
        return cutoffs[-1], "There are too few rows to validate a cut-off, so every column is kept."
    validator = Validator(examples)
    results = on_all_cores(lambda cutoff: validator.score(scores >= cutoff), cutoffs)
    best = max(result.auc for result in results)
    for cutoff, result in zip(cutoffs, results, strict=True):
        if result.auc >= best - _AUC_TOLERANCE and _surely_as_good(result, results[-1]):
            return cutoff if _holds_on_more_rows(scores >= cutoff, examples) else cutoffs[-1], None
    return cutoffs[-1], None


def _holds_on_more_rows(kept: Flags, examples: Examples) -> bool:
    """A long table's trees find uses for columns that a few thousand rows cannot show."""
    if examples.rows < LONG_SAMPLE or kept.all():
        return True
    validator = Validator(examples, long=True)
    return _surely_as_good(*on_all_cores(validator.score, [kept, np.ones_like(kept)]))


def _surely_as_good(result: OutOfBagScore, every_column: OutOfBagScore) -> bool:
    """AUC hardly moves near 1, and is noisy on few rows. In doubt, columns are kept."""
    extra = result.losses - every_column.losses
    return bool(extra.mean() + extra.std() / np.sqrt(len(extra)) <= _LOSS_TOLERANCE)


def _candidates(scores: Floats) -> list[float]:
    """Cut-offs from high to low. The last keeps every column."""
    ranked = np.sort(scores)[::-1]
    sizes = np.geomspace(1, len(ranked), _MAX_CANDIDATES).round().astype(int)
    return sorted(set(ranked[sizes - 1].tolist()), reverse=True)
