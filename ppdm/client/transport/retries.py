"""Repeat a call through passing faults, and turn gRPC's errors into ppdm's."""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from typing import TypeVar

import grpc

from ppdm.client.transport.diagnosis import check_route
from ppdm.client.transport.proxy import Route
from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError, NotAccepted, OutOfStep, PpdmError, Unreachable
from ppdm.common.protocol.greeting import stated_protocol

Reply = TypeVar("Reply")

BRIEF_TIMEOUT = 2.0
_LONGEST_PAUSE = 5.0
_FINAL: dict[grpc.StatusCode, type[PpdmError]] = {
    grpc.StatusCode.UNAUTHENTICATED: NotAccepted,
    grpc.StatusCode.PERMISSION_DENIED: NotAccepted,
    grpc.StatusCode.NOT_FOUND: NotAccepted,
    grpc.StatusCode.UNIMPLEMENTED: NotAccepted,
    grpc.StatusCode.INVALID_ARGUMENT: InputError,
    grpc.StatusCode.FAILED_PRECONDITION: OutOfStep,
}


class Retries:
    def __init__(self, route: Route) -> None:
        self._route = route
        self.timeout = BRIEF_TIMEOUT
        """How many seconds to keep trying while nothing gets through."""
        self._failing_since: float | None = None
        self._pause = 0.1

    def made_progress(self) -> None:
        self._failing_since, self._pause = None, 0.1

    def run(self, call: Callable[[], Reply]) -> Reply:
        self.made_progress()
        while True:
            try:
                return call()
            except grpc.RpcError as error:
                details = (error.details() or "")[:2000]
                if error.code() in _FINAL:
                    raise _FINAL[error.code()](details or "The server refused the call.") from None
                self._wait_or_give_up(
                    details, stated_protocol(error.trailing_metadata()) is not None
                )

    def _wait_or_give_up(self, details: str, is_from_server: bool) -> None:
        """The server's own words for a fault say more than a look at the connection would."""
        now = time.monotonic()
        self._failing_since = self._failing_since or now
        if now - self._failing_since >= self.timeout:
            if is_from_server:
                raise Unreachable(f"{details} Nothing is lost: run the command again later.")
            check_route(self._route)
            raise Unreachable(
                f"The aggregator at {self._route.address} is up, but the call did not get through "
                f"({details}). Nothing is lost. Check this machine's clock, which must agree with "
                "the server's to within a day, and run the command again."
            )
        if self._pause == 0.8 and self.timeout > BRIEF_TIMEOUT:
            progress.note(f"The aggregator is not answering. Trying for {self.timeout:.0f} s.")
        # Jitter, so that parties do not all return at once to a server that has restarted.
        time.sleep(self._pause * random.uniform(0.5, 1))
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
