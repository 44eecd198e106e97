"""From what scikit-learn's users pass to an estimator, to what the grower takes."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d, validate_data

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import quoted
from ppdm.common.data.frames import names_of, table_from_frame
from ppdm.common.data.table import Categories, Codes, Floats, Numbers, Table
from ppdm.mining.trees.entries import TrainingRows
from ppdm.mining.trees.training_columns import coded_like

_HEAVIEST = 1e100


def training_sample(
    estimator: Any, X: Any, y: Any, sample_weight: Any
) -> tuple[TrainingRows, NDArray[Any]]:
    """The rows that have weight, and the classes. Also sets the estimator's feature names."""
    features = table_from_frame(_frame(estimator, X, reset=True))
    classes, labels = _classes(estimator, y)
    check_consistent_length(range(features.rows), labels)
    row_weights = _row_weights(sample_weight, features.rows)
    class_weights = _class_weights(estimator.class_weight, classes, labels, row_weights)
    sample = TrainingRows(features, labels, class_weights, row_weights)
    weights = sample.weights()
    if not weights.any():
        raise InputError("Every row has a weight of zero. Give at least one a weight above zero.")
    if not weights.all():
        sample, weights = sample.take(weights > 0), weights[weights > 0]
    mean = float((weights / len(weights)).sum())
    if not 1 - 1e-9 <= mean < _HEAVIEST:
        # C4.5 reads weights as numbers of cases, and a booster's may add up to 1.
        sample = TrainingRows(sample.features, sample.labels, np.ones(len(classes)), weights / mean)
    return sample, classes


def new_rows(estimator: Any, X: Any, schema: Table) -> Table:
    """The training columns, found by name where both sides have names."""
    if isinstance(X, pd.DataFrame):
        places = {name: place for place, name in enumerate(names_of(X))}
        absent = [name for name in schema if name not in places]
        if not absent:
            X = X.iloc[:, [places[name] for name in schema]]
        elif hasattr(estimator, "feature_names_in_") and not isinstance(X.columns, pd.RangeIndex):
            raise InputError(f"X lacks {quoted(absent)}. Give every column that fit was given.")
    frame = _frame(estimator, X, reset=False).set_axis(list(schema), axis=1)
    table = table_from_frame(frame, categorical=schema.categories)
    return coded_like(
        table.updated({name: _numbers(name, table[name]) for name in schema.numbers}), schema
    )


def whole_number(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{name} is {value!r}. Give a whole number from 1 up.")
    return min(int(value), 2**30)


def real_number(name: str, value: Any, low: float, high: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        span = f"from {low:g} up" if high == math.inf else f"from {low:g} to {high:g}"
        raise InputError(f"{name} is {value!r}. Give a number {span}.")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} is {value!r}. Give True or False.")
    return bool(value)


def _frame(estimator: Any, X: Any, *, reset: bool) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame) and not X.empty:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        return X
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.array(X, object)  # Or the numbers beside the text would turn into text.
    cells = validate_data(estimator, X, reset=reset, dtype=None, ensure_all_finite=False)
    if cells.dtype == object:
        cells = np.frompyfunc(_hashable, 1, 1)(cells) if _holds_containers(cells) else cells
    return pd.DataFrame(cells, columns=[f"x{i}" for i in range(cells.shape[1])], copy=False)


def _holds_containers(cells: NDArray[Any]) -> bool:
    return not {dict, list, set}.isdisjoint(map(type, cells.flat))


def _hashable(cell: Any) -> Any:
    """scikit-learn asks that an estimator of text takes any object in an array."""
    return str(cell) if isinstance(cell, dict | list | set) else cell


def _numbers(name: str, column: Numbers | Categories) -> Numbers:
    if isinstance(column, Numbers):
        return column
    try:
        values = np.array([*column.names, "nan"]).astype(np.float64)
    except ValueError:
        raise InputError(
            f"Column {name!r} held numbers or dates in fit, and now holds text. Convert it."
        ) from None
    return Numbers(values[column.codes])


def _classes(estimator: Any, y: Any) -> tuple[NDArray[Any], Codes]:
    if y is None:
        name = type(estimator).__name__
        raise InputError(f"{name} requires y to be passed, but the target y is None.")
    y = column_or_1d(y, warn=True)
    if y.dtype.kind == "f":
        check_array(y, ensure_2d=False, input_name="y")
    elif missing := np.count_nonzero(pd.isna(y)):
        raise InputError(f"y is missing in {missing:,} of its rows. Leave those rows out.")
    check_classification_targets(y)
    classes, labels = np.unique(y, return_inverse=True)
    return classes, labels.astype(np.int32)


def _row_weights(sample_weight: Any, rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    weights = np.array(np.asarray(sample_weight), np.float64)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(f"sample_weight needs a number from 0 up for each of the {rows:,} rows.")
    return weights


def _class_weights(
    class_weight: Any, classes: NDArray[Any], labels: Codes, row_weights: Floats | None
) -> Floats:
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(labels, row_weights)
        shares = np.count_nonzero(totals) * totals
        return np.asarray(totals.sum() / np.where(totals > 0, shares, np.inf))
    weights = compute_class_weight(class_weight, classes=classes, y=classes[labels])
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("class_weight needs a number from 0 up for each class.")
    return np.asarray(weights, np.float64)
