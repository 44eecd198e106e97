"""What a study's stored record notes as time passes: approvals, its end, and erasures."""

from __future__ import annotations

import getpass
import os
from datetime import UTC, datetime
from typing import Literal

from pydantic import Field

from ppdm.common.basics.frozen import Frozen


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def _account() -> str:
    try:
        import pwd

        return pwd.getpwuid(os.getuid()).pw_name  # Unlike $USER, a caller cannot set it.
    except ImportError:
        return getpass.getuser()
    except KeyError:  # A container may run under a number that has no name.
        return str(os.getuid())


class Approval(Frozen):
    what: Literal["terms", "counts", "release"]
    manner: str
    account: str = Field(default_factory=_account)
    time: datetime = Field(default_factory=now)


class Ended(Frozen):
    phase: str
    time: datetime = Field(default_factory=now)
    """When the party learned of it."""


class Erasure(Frozen):
    applied: int = 0
    """How many people the party's list of the erased had, when it was last applied here."""
    places: tuple[int, ...] = ()
    """Of the erased in the study's order. Those whom a joint study only scored come last."""
    is_pending: bool = False
    """The server has yet to hear of it."""
    at_server: int = 0
    """How many rows the server had erased when it last did, at any party's request."""
