"""Keep the columns that go most strongly with the label. From Rathi and Rajavat, equation 7.

They apply Pearson's r to every column, which would make a score depend on how categories are
numbered. Against two classes, a number's correlation ratio is |r|.
"""

from ppdm.common.basics.threads import on_all_cores
from ppdm.measures.utility.association import adjusted_association
from ppdm.mining.examples import Examples
from ppdm.mining.selection.base import Selection, Selector, Threshold
from ppdm.mining.selection.cutoff import cut


def correlations(examples: Examples) -> dict[str, float]:
    features, label = examples.features, examples.label
    scores = on_all_cores(lambda column: adjusted_association(column, label), features.values())
    return dict(zip(features, scores, strict=True))


def select(examples: Examples, threshold: Threshold) -> Selection:
    return cut(correlations(examples), threshold, examples)


SELECTOR = Selector(select, takes_threshold=True)
