"""Classifiers by name. A module is imported only when a study asks for it."""

from importlib import import_module

from ppdm.mining.classifiers.base import Classifier


def classifier_named(name: str) -> Classifier:
    """Each name in `study_config.CLASSIFIERS` has a module here, which defines `CLASSIFIER`."""
    classifier: Classifier = import_module(f"{__package__}.{name.replace('-', '_')}").CLASSIFIER
    return classifier
