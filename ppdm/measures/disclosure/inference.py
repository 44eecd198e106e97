"""Inference: how well a forest mined from the release guesses a column from a person's other ones.

From Herranz, Matwin, Nin and Torra, section 4.4.2. Scripts read the figure. No limit or verdict
rests on it, as accuracy overlooks a rare value: disclosure serves for those.
"""

import numpy as np

from ppdm.common.data.table import Numbers, Table
from ppdm.measures.disclosure.classifiers import Feature, Forest
from ppdm.measures.moments import sample_rows
from ppdm.measures.utility.patterns import bins, quartile_cuts

_MAX_ROWS, _MIN_ROWS, _MAX_CLASSES = 3000, 10, 50


def inference_gain(original: Table, undisguised: Table, name: str) -> float | None:
    """The forest's accuracy, less that of always guessing the commonest value.

    It learns from half of the released rows, and is tried on the true rows of the other half;
    then the halves swap. A number is guessed by its quartile. Both tables include the label.
    """
    rows = sample_rows(original.rows, _MAX_ROWS)
    both, people = original.take(rows).followed_by(undisguised.take(rows)), len(rows)
    if isinstance(column := both[name], Numbers):
        classes = bins(column, quartile_cuts(column.take(slice(people)))).astype(np.intp)
    else:
        classes = np.minimum(Feature.of(column).bins - 1, _MAX_CLASSES)
    others = [Feature.of(both[other]) for other in both if other != name]
    true, shown = classes[:people] >= 0, classes[people:] >= 0
    if not others or true.sum() < _MIN_ROWS:
        return None
    half, right = np.random.default_rng(0).permutation(people) % 2 == 0, 0
    for side in (half, ~half):
        learn, test = people + np.flatnonzero(side & shown), np.flatnonzero(~side & true)
        if len(test):
            forest = Forest([each.take(learn) for each in others], classes[learn], _MAX_CLASSES + 1)
            guesses = forest.shares([each.take(test) for each in others]).argmax(axis=1)
            right += int(((guesses == classes[test]) & (guesses < _MAX_CLASSES)).sum())
    counts = np.bincount(classes[:people][true])
    return float((right - counts[:_MAX_CLASSES].max(initial=0)) / counts.sum())
