"""Privacy-preserving data mining across organisations.

The names in ``__all__`` are the whole public API. Every submodule is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ppdm.api.client import Client
    from ppdm.api.model import load_model
    from ppdm.api.refitting import refit
    from ppdm.api.sanitizing import assess, sanitize
    from ppdm.api.simulation import simulate
    from ppdm.common.basics.errors import InputError, PpdmError, PrivacyRefusal, StudyFailed
    from ppdm.mining.estimators import BoostedID3Classifier, C45Classifier, CARTClassifier
    from ppdm.mining.selectors import CFSSelector, CorrelationSelector
    from ppdm.readers import read_table

__version__ = "0.3.0"

__all__ = [
    "BoostedID3Classifier",
    "C45Classifier",
    "CARTClassifier",
    "CFSSelector",
    "Client",
    "CorrelationSelector",
    "InputError",
    "PpdmError",
    "PrivacyRefusal",
    "StudyFailed",
    "assess",
    "load_model",
    "read_table",
    "refit",
    "sanitize",
    "simulate",
]

# Imported on first use, so that a command's --help does not wait for scikit-learn.
_HOMES = {
    "ppdm.common.basics.errors": ("InputError", "PpdmError", "PrivacyRefusal", "StudyFailed"),
    "ppdm.readers": ("read_table",),
    "ppdm.api.client": ("Client",),
    "ppdm.api.model": ("load_model",),
    "ppdm.api.refitting": ("refit",),
    "ppdm.api.sanitizing": ("assess", "sanitize"),
    "ppdm.api.simulation": ("simulate",),
    "ppdm.mining.estimators": ("BoostedID3Classifier", "C45Classifier", "CARTClassifier"),
    "ppdm.mining.selectors": ("CFSSelector", "CorrelationSelector"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'ppdm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
