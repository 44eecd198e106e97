"""How library code tells a user what it is doing. The commands decide how it shows."""

import logging

log = logging.getLogger("ppdm.progress")


def step(message: str) -> None:
    """Something slow has begun. On a terminal, the next step replaces this one."""
    log.debug("%s", message)


def note(message: str) -> None:
    log.info("%s", message)


def warn(message: str) -> None:
    log.warning("%s", message)
