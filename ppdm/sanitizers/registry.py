"""Every method by the name that users give it."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from ppdm.common.basics.names import unknown
from ppdm.common.model.metrics import PartyMetrics
from ppdm.sanitizers.base import Sanitizer

# Named, not imported, so that a party loads only the method that it uses.
METHODS = {
    "controlled-noise": "controlled_noise:ControlledNoise",
    "additive-noise": "additive_noise:AdditiveNoise",
    "correlated-noise": "correlated_noise:CorrelatedNoise",
    "multiplicative-noise": "multiplicative_noise:MultiplicativeNoise",
    "rank-swap": "rank_swap:RankSwap",
    "microaggregation": "microaggregation:Microaggregation",
    "mondrian": "mondrian:Mondrian",
    "slicing": "slicing:Slicing",
    "overlapped-slicing": "slicing:OverlappedSlicing",
    "ipso": "ipso:Ipso",
    "rotation": "rotation:RandomRotation",
    "none": "none:NoProtection",
}


def sanitizer_for(method: str, settings: Mapping[str, Any]) -> Sanitizer:
    return _class_of(method).checked(settings, f"The settings of {method}")


def settings_of(release: PartyMetrics) -> dict[str, Any]:
    """What a stored release was made with, whichever version of ppdm made it."""
    return {**_class_of(release.method).unstated_settings, **release.settings}


def _class_of(method: str) -> type[Sanitizer]:
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    kind: type[Sanitizer] = resolve_name(f"ppdm.sanitizers.methods.{METHODS[method]}")
    return kind
