"""How each side states its protocol in a call's metadata."""

from collections.abc import Iterable
from typing import Any

from ppdm.common.basics.errors import NotAccepted
from ppdm.common.basics.versions import PROTOCOL

_KEY = "ppdm-protocol"
GREETING = ((_KEY, str(PROTOCOL)),)


def stated_protocol(metadata: Iterable[Any] | None) -> int | None:
    for key, value in metadata or ():
        if key == _KEY and value.isascii() and value.isdigit() and len(value) < 6:
            return max(int(value), 1)
    return None


def refuse_other_protocol(client: int, server: int) -> None:
    if client != server:
        who = "This party" if client < server else "The aggregator's operator"
        raise NotAccepted(
            f"The client speaks protocol {client} and the aggregator {server}, so they cannot work "
            f"together. {who} must upgrade ppdm. Folders and finished studies stay as they are."
        )
