"""A support vector machine with a Gaussian kernel, of expected distances where rows are groups."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.linear_model import RidgeClassifier
from sklearn.svm import SVC

from ppdm.common.data.split import held_out
from ppdm.common.data.table import Flags, Floats
from ppdm.mining.classifiers.encoded import Learned, on_points
from ppdm.mining.encoding import Points
from ppdm.mining.examples import Examples, RowLimit, joined
from ppdm.mining.rbf import LANDMARKS, Gaussian, nystroem

_EXACT_ROWS = 4_000
_ROWS = RowLimit(40_000)
_SCALABLE = f"a least-squares SVM on {LANDMARKS} Nyström landmarks"

Margins = Callable[[Floats], Floats]


def _learn(training: Points, examples: Examples) -> Learned:
    exact = examples.rows <= _EXACT_ROWS
    kernel, margins, sharpness = (_exact if exact else _scalable)(training, examples)
    return Learned(
        lambda points: softmax(sharpness * margins(kernel(points)), axis=1),
        joined(
            None if exact else _SCALABLE,
            "by expected distances" if training.variances.any() else None,
        ),
        working_width=max(len(kernel.anchors.means), len(examples.label.names) ** 2),
    )


def _exact(training: Points, examples: Examples) -> tuple[Gaussian, Margins, float]:
    kernel = Gaussian.around(training)
    gram = kernel(training)
    # However uncertain a row is, it is at no distance from itself.
    np.fill_diagonal(gram, 1)

    def fitted(likeness: Floats, rows: Flags | slice) -> Margins:
        weights = examples.class_weights[examples.label.codes[rows]]
        machine = SVC(kernel="precomputed").fit(likeness, examples.label.codes[rows], weights)
        return lambda likeness: _per_class(machine.decision_function(likeness))

    # Margins on the rows that were fitted are too confident to calibrate with.
    unseen, sharpness = held_out(examples.label, 0.3), 1.0
    if unseen.any():
        trial = fitted(gram[np.ix_(~unseen, ~unseen)], ~unseen)
        sharpness = _sharpness(trial(gram[np.ix_(unseen, ~unseen)]), examples.take(unseen))
    return kernel, fitted(gram, slice(None)), sharpness


def _scalable(training: Points, examples: Examples) -> tuple[Gaussian, Margins, float]:
    kernel, to_coordinates = nystroem(training, LANDMARKS)
    coordinates = kernel(training) @ to_coordinates
    machine = RidgeClassifier().fit(coordinates, examples.label.codes, examples.row_weights)
    weights = to_coordinates @ np.atleast_2d(machine.coef_).T
    sharpness = _sharpness(_per_class(machine.decision_function(coordinates)), examples)
    return kernel, lambda likeness: _per_class(likeness @ weights + machine.intercept_), sharpness


def _per_class(margins: Floats) -> Floats:
    """With two classes scikit-learn gives only the second one's margin."""
    margins = margins.reshape(len(margins), -1)
    return np.hstack([-margins, margins]) if margins.shape[1] == 1 else margins


def _sharpness(margins: Floats, examples: Examples) -> float:
    """The factor that best turns margins into probabilities. It never changes the class."""
    # As in Platt's scaling, softened targets keep it finite when every row is right.
    smoothing = 1 / (examples.rows + 2)

    def loss(log_factor: float) -> float:
        logs = log_softmax(np.exp(log_factor) * margins, axis=1)
        fits = (1 - smoothing) * logs[np.arange(len(logs)), examples.label.codes]
        return -float(
            np.average(fits + smoothing * logs.mean(axis=1), weights=examples.row_weights)
        )

    return float(np.exp(minimize_scalar(loss, bounds=(-3, 4), options={"xatol": 0.01}).x))


def _forecast(rows: int, columns: int) -> str | None:
    if rows <= _EXACT_ROWS:
        return _ROWS.forecast(rows, columns)
    condition = "" if _ROWS.at(columns) > _EXACT_ROWS else f" if it gets over {_EXACT_ROWS:,} rows"
    return joined(f"will run as {_SCALABLE}{condition}", _ROWS.forecast(rows, columns))


CLASSIFIER = replace(on_points(_learn, _ROWS), forecast=_forecast)
