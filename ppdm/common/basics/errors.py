"""Errors that a user can act on. Anything else that is raised is a bug in ppdm.

A message says what is wrong, where, and what to do. It never holds an ID or a cell's value.
"""

from typing import ClassVar


class PpdmError(Exception):
    """The base of every error that ppdm raises on purpose."""

    exit_status: ClassVar[int] = 1


class InputError(PpdmError, ValueError):
    """A file, table or setting cannot be used as it is."""

    exit_status = 2


class LoginRefused(InputError):
    """A database does not let this user in. Trying again may lock the account."""


class PrivacyRefusal(PpdmError):
    """Going on would break a privacy setting, so nothing was released."""

    exit_status = 3


class NotAccepted(PpdmError):
    """The other side was reached, and does not accept this caller or its request."""

    exit_status = 4


class Unreachable(PpdmError):
    """The server cannot be reached or is busy. Trying again may help."""

    exit_status = 4


class StudyFailed(PpdmError):
    """The study failed or was cancelled, for every party."""

    exit_status = 5


class StillWaiting(PpdmError):
    """Nothing more can be done until others have acted."""

    exit_status = 6


class OutOfStep(PpdmError):
    """A request does not fit the step that its study has reached."""

    exit_status = 4
