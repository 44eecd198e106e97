"""How well predicted probabilities match the true classes."""

from collections.abc import Sequence

import numpy as np

from ppdm.common.basics.errors import InputError
from ppdm.common.data.table import Codes, Floats, Positions
from ppdm.common.model.metrics import ClassPerformance, Interval, Performance

_Z_95 = 1.959963984540054


def evaluate(
    classes: Sequence[str], truth: Codes, probabilities: Floats, counts: Positions | None = None
) -> Performance:
    """The predicted class is the first most probable one. Rows with no true class are left out.

    `counts` says how many people each row stands for. Averages cover the classes that occur or
    are predicted, and an undefined precision or recall counts as 0 in them, as in scikit-learn.
    """
    scored = truth >= 0 if counts is None else (truth >= 0) & (counts > 0)
    if not scored.any():
        raise InputError("There are no test rows to evaluate on. Raise test_share, or add people.")
    if not scored.all():
        truth, probabilities = truth[scored], probabilities[scored]
        counts = None if counts is None else counts[scored]

    cells = truth.astype(np.intp) * len(classes) + probabilities.argmax(axis=1)
    confusion = np.bincount(cells, counts, len(classes) ** 2).astype(int).reshape(len(classes), -1)
    right, actual, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    rows, hits = int(actual.sum()), int(right.sum())
    per_class = [
        _class_performance(*three)
        for three in zip(right.tolist(), actual.tolist(), predicted.tolist(), strict=True)
    ]
    precision, recall, f1 = _averages(per_class, (actual + predicted > 0).astype(int))
    weighted = _averages(per_class, actual)
    return Performance(
        accuracy=hits / rows,
        accuracy_ci=wilson_interval(hits, rows),
        error_rate=(rows - hits) / rows,
        precision=precision,
        recall=recall,
        f1=f1,
        auc=macro_auc(truth, probabilities, counts),
        majority_rate=int(actual.max()) / rows,
        weighted=ClassPerformance(
            precision=weighted[0], recall=weighted[1], f1=weighted[2], rows=rows
        ),
        per_class=dict(zip(classes, per_class, strict=True)),
        confusion=confusion.tolist(),
        rows=rows,
    )


def macro_auc(truth: Codes, probabilities: Floats, counts: Positions | None = None) -> float | None:
    """The mean AUC of each class that occurs against the rest. None if only one does."""
    present = np.flatnonzero(np.bincount(truth))
    if len(present) < 2:
        return None
    if probabilities.shape[1] == 2:
        present = present[1:]  # The two curves mirror each other.
    areas = [_auc(probabilities[:, code], truth == code, counts) for code in present]
    return float(np.clip(np.mean(areas), 0, 1))


def wilson_interval(hits: float, trials: int) -> Interval:
    """The 95% interval of a share. Unlike the normal one, it stays honest near 0 and 1."""
    share, pull = hits / trials, _Z_95**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    reach = (pull * (share * (1 - share) + pull / 4)) ** 0.5 / (1 + pull)
    return max(0.0, min(centre - reach, share)), min(1.0, max(centre + reach, share))


def _auc(values: Floats, positive: np.ndarray, counts: Positions | None) -> float:
    """The chance that a positive row outranks a negative one, with a tie as half."""
    _, ranks = np.unique(values, return_inverse=True)
    weights = np.ones(len(values)) if counts is None else counts
    negatives, positives = (np.bincount(ranks, weights * own) for own in (~positive, positive))
    outranked = negatives.cumsum() - negatives / 2
    return float(np.average(outranked, weights=positives) / negatives.sum())


def _class_performance(right: int, actual: int, predicted: int) -> ClassPerformance:
    return ClassPerformance(
        precision=right / predicted if predicted else None,
        recall=right / actual if actual else None,
        f1=2 * right / (actual + predicted) if actual + predicted else None,
        rows=actual,
    )


def _averages(per_class: Sequence[ClassPerformance], weights: Positions) -> list[float]:
    metrics = [[one.precision or 0, one.recall or 0, one.f1 or 0] for one in per_class]
    return [min(float(mean), 1.0) for mean in np.average(metrics, axis=0, weights=weights)]
