"""CART. From Breiman, Friedman, Olshen and Stone, "Classification and Regression Trees"."""

from ppdm.mining.classifiers.single_tree import single_tree

CLASSIFIER = single_tree("cart")
