"""Party options from keyword arguments."""

from collections.abc import Mapping
from typing import Any

from ppdm.common.model.options import PartyOptions

_REPEATING = ("keep", "drop", "categorical", "sensitive", "missing")


def party_options(keywords: Mapping[str, Any], where: str) -> PartyOptions:
    """A keyword that is no option is a setting of the method, which checks it."""
    given: dict[str, Any] = {
        k: [v] if k in _REPEATING and isinstance(v, str) else v for k, v in keywords.items()
    }
    settings = {key: given.pop(key) for key in given.keys() - PartyOptions.model_fields.keys()}
    if settings:
        given["settings"] = {**given.get("settings", {}), **settings}
    if given.get("id") is not None:
        given["id"] = str(given["id"])
    return PartyOptions.checked(given, where)
