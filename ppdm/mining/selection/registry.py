"""Selection methods by name. A module is imported only when a study asks for it."""

from importlib import import_module

from ppdm.mining.selection.base import Selector

MODULES = {
    "correlation": "correlation",
    "none": "none",
    "information-gain": "information_gain",
    "cfs": "cfs",
    "pca": "pca",
    "kpca": "kpca",
    "lda": "lda",
}


def selector_named(name: str) -> Selector:
    selector: Selector = import_module(f"{__package__}.{MODULES[name]}").SELECTOR
    return selector
