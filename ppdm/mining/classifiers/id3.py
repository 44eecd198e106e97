"""ID3, which is not pruned. From Quinlan, "Induction of Decision Trees"."""

from ppdm.mining.classifiers.single_tree import single_tree

CLASSIFIER = single_tree("id3")
