"""Keep the columns that say most about the label, in bits. From Chelvan and Perumal."""

from ppdm.mining.examples import Examples
from ppdm.mining.selection.base import Selection, Selector, Threshold
from ppdm.mining.selection.cutoff import cut
from ppdm.mining.selection.discretization import ROWS, discretized, entropies


def select(examples: Examples, threshold: Threshold) -> Selection:
    columns, label, note = discretized(examples)
    gains = [round(entropies(column, label)[2], 12) for column in columns]
    return cut(dict(zip(examples.features, gains, strict=True)), threshold, examples, note)


SELECTOR = Selector(select, ROWS.forecast, takes_threshold=True)
