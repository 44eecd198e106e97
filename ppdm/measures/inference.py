"""How well a classifier built from the release infers a sensitive column.

From Herranz, Matwin, Nin and Torra, section 4.4.2. The attacker knows a person's other columns.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Categories, Codes, Column, Numbers, Table
from ppdm.common.model.metrics import ColumnRisk
from ppdm.measures.moments import sample_rows
from ppdm.measures.patterns import bins, quartile_cuts

MAX_ROWS = 5000
_MIN_ROWS = 10
_MAX_CLASSES = 50


def with_inference(
    risks: Iterable[ColumnRisk], dataset: Dataset, unmasked: Table
) -> tuple[ColumnRisk, ...]:
    """The per-column view, with the figure of each sensitive column added."""
    by_name = {risk.column: risk for risk in risks}
    for name in dataset.sensitive:
        gain = inference_gain(dataset.labelled(), dataset.labelled(unmasked), name)
        # Only the label is not there yet, and it leaves as it is.
        risk = by_name.get(name, ColumnRisk(column=name, guessed_exactly=1.0))
        by_name[name] = risk.replace(inference=gain)
    return tuple(by_name.values())


def inference_gain(original: Table, unmasked: Table, name: str) -> float | None:
    """A random forest's accuracy, less that of always guessing the commonest value.

    It learns from half of the released rows, and is tried on the true rows of the other half;
    then the halves swap. A number is guessed by its quartile. Both tables include the label.
    """
    # Imported here, because most releases mark no column and need not wait for it.
    from sklearn.ensemble import RandomForestClassifier

    rows = sample_rows(original.rows, MAX_ROWS)
    original, unmasked = original.take(rows), unmasked.take(rows)
    truth, shown = _classes(original[name], unmasked[name])
    others = [_cells(original[other], unmasked[other]) for other in original if other != name]
    if not others or np.count_nonzero(truth >= 0) < _MIN_ROWS:
        return None
    true_rows, released_rows = np.stack(others, axis=2)
    half = np.random.default_rng(0).permutation(len(rows)) % 2 == 0
    right = 0
    for side in (half, ~half):
        learn, test = side & (shown >= 0), ~side & (truth >= 0)
        if learn.any() and test.any():
            forest = RandomForestClassifier(25, min_samples_leaf=5, random_state=0)
            forest.fit(released_rows[learn], shown[learn])
            guesses = forest.predict(true_rows[test])
            right += int(((guesses == truth[test]) & (guesses < _MAX_CLASSES)).sum())
    counts = np.bincount(truth[truth >= 0])
    return float((right - counts[:_MAX_CLASSES].max()) / counts.sum())


def _classes(original: Column, unmasked: Column) -> tuple[Codes, Codes]:
    if isinstance(original, Numbers) and isinstance(unmasked, Numbers):
        cuts = quartile_cuts(original.values)
        return bins(original.values, cuts), bins(unmasked.values, cuts)
    truth, shown = _by_frequency(original, unmasked)
    return np.minimum(truth, _MAX_CLASSES), np.minimum(shown, _MAX_CLASSES)


def _cells(original: Column, unmasked: Column) -> NDArray[np.float32]:
    """Both versions of a column as ranks, which fit the forest's single precision. A gap is −1."""
    if isinstance(original, Numbers) and isinstance(unmasked, Numbers):
        both = np.stack([original.values, unmasked.values])
        ordered = np.unique(original.values)
        ranks = np.searchsorted(ordered[:-1] / 2 + ordered[1:] / 2, both)
        return np.where(np.isnan(both), -1, ranks).astype(np.float32)
    return np.array(_by_frequency(original, unmasked), np.float32)


def _by_frequency(original: Column, unmasked: Column) -> tuple[Codes, Codes]:
    """Codes that start with the commonest category, whatever the names are."""
    if not (isinstance(original, Categories) and isinstance(unmasked, Categories)):
        raise TypeError("A column and its unmasked release must be of one kind.")
    names = [original.names[code] for code in np.argsort(-original.counts(), kind="stable")]
    return original.codes_in(names), unmasked.codes_in(names, absent=len(names))
