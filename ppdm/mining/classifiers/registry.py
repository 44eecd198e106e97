"""Classifiers by name. A module is imported only when a study asks for it."""

from importlib import import_module

from ppdm.mining.classifiers.base import Classifier

HOMES = {
    "cart": ("single_tree", "CART"),
    "c45": ("single_tree", "C45"),
    "id3": ("single_tree", "ID3"),
    "boosted-id3": ("boosted_id3", "BOOSTED_ID3"),
    "naive-bayes": ("naive_bayes", "NAIVE_BAYES"),
    "knn": ("knn", "KNN"),
    "svm": ("svm", "SVM"),
    "random-forest": ("random_forest", "RANDOM_FOREST"),
    "logistic": ("logistic", "LOGISTIC"),
    "adaboost": ("adaboost", "ADABOOST"),
    "bagging": ("bagging", "BAGGING"),
}


def classifier_named(name: str) -> Classifier:
    module, attribute = HOMES[name]
    classifier: Classifier = getattr(import_module(f"{__package__}.{module}"), attribute)
    return classifier
