"""Versions of the protocol and of the libraries, and documents cut down for an older reader."""

import json
import platform
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel

import ppdm

PROTOCOL = 2
"""What this ppdm speaks. A side that states no version is release 1, which speaks protocol 1."""


@dataclass(frozen=True)
class Since:
    """Marks a field that older sides do not know, as in `Annotated[int, Since(2)]`.

    They refuse a document with an unknown key, so `json_for` leaves it out.
    """

    protocol: int
    needed: bool = False
    """For a study's key: it changes what a party does, so an older client cannot take part."""


def protocol_needed(document: BaseModel) -> int:
    """The oldest protocol that has each of the `needed` fields that is not at its default."""
    return max(
        (
            mark.protocol
            for name, field in type(document).model_fields.items()
            for mark in field.metadata
            if isinstance(mark, Since) and mark.needed and getattr(document, name) != field.default
        ),
        default=1,
    )


def protocol_of(kind: type[BaseModel], field: str) -> int:
    """The first protocol that has this field."""
    marks = kind.model_fields[field].metadata
    return max((mark.protocol for mark in marks if isinstance(mark, Since)), default=1)


def json_for(protocol: int, document: BaseModel, *, exclude_defaults: bool = False) -> bytes:
    """The document without the fields, at any depth, that this protocol lacks."""
    if protocol >= PROTOCOL:
        return document.model_dump_json(exclude_defaults=exclude_defaults).encode()
    dumped = document.model_dump(mode="json", exclude_defaults=exclude_defaults)
    _drop_newer(document, dumped, protocol)
    return json.dumps(dumped, separators=(",", ":")).encode()


@cache
def library_versions() -> dict[str, str]:
    """All that a study's results depend on."""
    libraries = {
        name: version(name) for name in ("numpy", "numba", "scipy", "pandas", "scikit-learn")
    }
    return {"ppdm": ppdm.__version__, "python": platform.python_version(), **libraries}


def _drop_newer(value: Any, dumped: Any, protocol: int) -> None:
    if isinstance(value, BaseModel):
        for name, field in type(value).model_fields.items():
            key = field.alias or name
            if protocol_of(type(value), name) > protocol:
                dumped.pop(key, None)
            elif key in dumped and not isinstance(dumped[key], str | int | float):
                _drop_newer(getattr(value, name), dumped[key], protocol)
    elif isinstance(value, Mapping | tuple | list):
        parts, dumped_parts = (
            (value.values(), dumped.values()) if isinstance(value, Mapping) else (value, dumped)
        )
        for part, dumped_part in zip(parts, dumped_parts, strict=True):
            _drop_newer(part, dumped_part, protocol)
