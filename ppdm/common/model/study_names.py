"""What a party, a study and a batch may be called."""

from __future__ import annotations

import re
from typing import Annotated

from pydantic import AfterValidator

from ppdm.common.basics.errors import InputError


def check_party_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise InputError(
            f"{name[:80]!r} cannot name a party. Use up to 64 of a-z, A-Z, 0-9, '-' and '_', "
            "starting with a letter or digit."
        )
    return name


def check_study_name(name: str, what: str = "study") -> str:
    if not re.fullmatch(r"\w([\w. -]{0,62}\w)?", name):
        raise InputError(
            f"{name[:80]!r} cannot name a {what}. Use up to 64 letters, digits, spaces, '.', '-' "
            "and '_', starting and ending with a letter or digit."
        )
    return name


def batch_name(study: str, batch: str) -> str:
    """The scoring of a batch is a study too. No operator's study has a slash in its name."""
    return f"{check_study_name(study)}/{check_study_name(batch, 'batch')}"


def check_any_name(name: str) -> str:
    """A study's, or a batch's."""
    study, slash, batch = name.partition("/")
    return batch_name(study, batch) if slash else check_study_name(name)


PartyName = Annotated[str, AfterValidator(check_party_name)]
StudyName = Annotated[str, AfterValidator(lambda name: check_study_name(name))]
