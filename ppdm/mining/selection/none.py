"""Keep every column. They are still scored, as the report and the audit rank them."""

from ppdm.mining.examples import Examples
from ppdm.mining.selection.base import Selection, Selector, Threshold
from ppdm.mining.selection.correlation import correlations


def select(examples: Examples, threshold: Threshold) -> Selection:
    return Selection(
        correlations(examples),
        tuple(examples.features),
        note="Every column is used. The scores are correlations with the label.",
    )


SELECTOR = Selector(select)
