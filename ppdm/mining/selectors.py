"""Feature selection as scikit-learn transformers, for tables with text and missing values."""

from abc import abstractmethod
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError
from ppdm.common.data.frames import categories_from, table_from_frame
from ppdm.common.data.table import Categories, Flags
from ppdm.mining.examples import Examples
from ppdm.mining.selection import cfs, correlation
from ppdm.mining.selection.base import Selection, Threshold


class _TableSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    def fit(self, X: Any, y: Any) -> Self:
        """Choose columns of X by the classes y. Rows whose class is missing are left out."""
        features = table_from_frame(self._checked(X, reset=True))
        label = _classes(y, features.rows, type(self).__name__)
        # scikit-learn records only names that are text.
        self._names = list(X.columns) if isinstance(X, pd.DataFrame) else None
        self._learn(Examples(features, label).take(~label.missing))
        return self

    def transform(self, X: Any) -> Any:
        """The chosen columns. A DataFrame stays one, so that its columns keep their types."""
        check_is_fitted(self)
        names = self._names
        if isinstance(X, pd.DataFrame) and names is not None and set(X.columns) == set(names):
            X = X[names]
        checked = self._checked(X, reset=False)
        return (checked.iloc if isinstance(checked, pd.DataFrame) else checked)[:, self.support_]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @abstractmethod
    def _learn(self, examples: Examples) -> None: ...

    def _keep(self, selection: Selection) -> None:
        selected = set(selection.selected)
        self.scores_ = np.array(list(selection.scores.values()))
        self.support_ = np.array([name in selected for name in selection.scores])

    def _get_support_mask(self) -> Flags:
        check_is_fitted(self)
        return self.support_

    def _checked(self, X: Any, *, reset: bool) -> Any:
        if isinstance(X, pd.DataFrame) and not X.empty:
            return validate_data(self, X, reset=reset, skip_check_array=True)
        if isinstance(X, list) and np.asarray(X).dtype.kind == "U":
            X = np.array(X, object)  # Or the numbers beside the text would turn into text.
        return validate_data(self, X, reset=reset, dtype=None, ensure_all_finite="allow-nan")


class CorrelationSelector(_TableSelector):
    """Keep the columns that go most strongly with the class.

    A number scores its correlation ratio, which for two classes is |Pearson's r|. A category
    scores Cramér's V. The best column is always kept.

    Parameters
    ----------
    threshold : "auto", "mean" or float
        The least score that is kept. "auto" finds the highest that predicts about as well as any.

    Attributes
    ----------
    scores_ : each column's score, from 0 to 1
    threshold_ : the cut-off that was used
    support_ : whether each column is kept
    """

    def __init__(self, *, threshold: Threshold = "auto") -> None:
        self.threshold = threshold

    def _learn(self, examples: Examples) -> None:
        given: Any = self.threshold
        is_number = isinstance(given, Real) and not isinstance(given, bool)
        if not (given >= 0 if is_number else given in ("auto", "mean")):
            raise InputError(f'threshold is {given!r}. Give "auto", "mean" or a number from 0 up.')
        selection = correlation.select(examples, given)
        self._keep(selection)
        self.threshold_ = selection.cutoff


class CFSSelector(_TableSelector):
    """Keep a set of columns that go with the class and not with each other, as Weka's CFS does.

    If no column goes with the class, all are kept.

    Parameters
    ----------
    locally_predictive : bool
        After the search, add each column that goes with the class more than with any chosen one.

    Attributes
    ----------
    scores_ : each column's symmetrical uncertainty with the class, from 0 to 1
    support_ : whether each column is kept
    """

    def __init__(self, *, locally_predictive: bool = True) -> None:
        self.locally_predictive = locally_predictive

    def _learn(self, examples: Examples) -> None:
        self._keep(cfs.choose(examples, locally_predictive=self.locally_predictive))


def _classes(y: Any, rows: int, selector: str) -> Categories:
    if y is None:
        raise InputError(f"{selector} requires y to be passed, but the target y is None.")
    cells = np.asarray(y, object)
    values = pd.Series(cells if cells.ndim == 1 else column_or_1d(cells, warn=True)).infer_objects()
    if len(values) != rows:
        raise InputError(f"X has {rows:,} rows and y has {len(values):,}. Give a class for each.")
    if values.isna().all():
        raise InputError("y is missing in every row, so there is nothing to select by.")
    if values.dtype.kind == "f":
        check_classification_targets(values.dropna().to_numpy(float))
    label = categories_from(values)
    if len(label.names) > limits.MAX_CLASSES:
        raise InputError(
            f"y has {len(label.names):,} classes, and the limit is {limits.MAX_CLASSES}. "
            "Group its values into a few bands first."
        )
    return label
