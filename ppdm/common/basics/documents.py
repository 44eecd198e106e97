"""Versions of stored formats: older ones are migrated on opening, newer ones refused."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.frozen import Frozen

Document = TypeVar("Document", bound=Frozen)
Migration = Callable[[dict[str, Any]], dict[str, Any]]


def refuse_newer(what: str, found: int, known: int) -> None:
    if found > known:
        raise InputError(
            f"{what} has format {found}, and this ppdm reads up to format {known}. "
            "Upgrade ppdm to open it. Nothing was changed."
        )


def load_document(
    kind: type[Document], path: Path, migrations: Mapping[int, Migration] | None = None
) -> Document:
    """Read a JSON document with a `format` key. `migrations[n]` turns format n into n + 1."""
    return parse_document(kind, path.read_bytes(), str(path), migrations)


def parse_document(
    kind: type[Document], data: bytes, what: str, migrations: Mapping[int, Migration] | None = None
) -> Document:
    with suppress(ValidationError):  # The usual case: it is of the present format.
        parsed = kind.model_validate_json(data)
        if "format" in parsed.model_fields_set:
            return parsed
    try:
        document = json.loads(data)
        found = int(document["format"])
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        raise InputError(f"{what} is damaged, or was not written by ppdm.") from None
    current = kind.model_fields["format"].default
    refuse_newer(what, found, current)
    while migrations and found in migrations:
        document = migrations[found](document) | {"format": found + 1}
        found += 1
        data = json.dumps(document).encode()
    return kind.from_json(data, what)
