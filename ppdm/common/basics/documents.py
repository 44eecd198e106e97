"""Versions of stored formats: older ones are migrated on opening, newer ones refused."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import ValidationError, model_validator

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.integrity import check_file

Parsed = TypeVar("Parsed", bound=Frozen)
Migration = Callable[[dict[str, Any]], dict[str, Any]]


class Migrating(Frozen):
    """A document with a `format` key that has had older formats.

    It migrates itself as it is validated, so it does so inside another document too.
    """

    migrations: ClassVar[Mapping[int, Migration]]
    """`migrations[n]` turns format n into n + 1."""

    @model_validator(mode="before")
    @classmethod
    def _migrated(cls, document: Any) -> Any:
        found = document.get("format") if isinstance(document, dict) else None
        while isinstance(found, int) and found in cls.migrations:
            try:
                document = cls.migrations[found](document) | {"format": found + 1}
            except (LookupError, TypeError, AttributeError):
                raise ValueError(f"it lacks a part of format {found}") from None
            found += 1
        return document


class NewerFormat(InputError):
    """A later ppdm wrote it."""


def refuse_newer(what: str, found: int, known: int) -> None:
    if found > known:
        raise NewerFormat(
            f"{what} has format {found}, and this ppdm reads up to format {known}. "
            "Upgrade ppdm to open it. Nothing was changed."
        )


def load_document(kind: type[Parsed], path: Path) -> Parsed:
    """Read a JSON document with a `format` key."""
    check_file(path)
    return parse_document(kind, path.read_bytes(), str(path))


def parse_document(kind: type[Parsed], data: bytes, what: str) -> Parsed:
    with suppress(ValidationError):  # The usual case. What follows only finds the right words.
        parsed = kind.model_validate_json(data)
        if "format" in parsed.model_fields_set:
            return parsed
    try:
        found = int(json.loads(data)["format"])
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        raise InputError(f"{what} is damaged, or was not written by ppdm.") from None
    refuse_newer(what, found, kind.model_fields["format"].default)
    return kind.from_json(data, what)
