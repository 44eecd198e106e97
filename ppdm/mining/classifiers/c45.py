"""C4.5. From Quinlan, "C4.5: Programs for Machine Learning"."""

from ppdm.mining.classifiers.single_tree import single_tree

CLASSIFIER = single_tree("c45")
