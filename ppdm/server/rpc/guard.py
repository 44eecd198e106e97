"""What every call passes: who is calling, how often, and what an error becomes.

It is an interceptor, so that a new RPC cannot be added without it.
"""

from __future__ import annotations

import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import grpc
from cryptography import x509

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError, NotAccepted, OutOfStep, PpdmError, Unreachable
from ppdm.common.basics.versions import PROTOCOL
from ppdm.common.protocol import certificates
from ppdm.common.protocol.greeting import GREETING, refuse_other_protocol, stated_protocol
from ppdm.server.membership.members import Members, NotAMember
from ppdm.server.rpc.metrics import Metrics
from ppdm.server.store.database import log
from ppdm.server.store.logs import log_bug, log_storage_trouble
from ppdm.server.store.studies import NoSuchStudy

Context = grpc.ServicerContext
Admission = Callable[[Context], AbstractContextManager[str]]


class TooMany(PpdmError):
    """The caller is over a limit on calls."""


_CODES = (
    (NotAMember, grpc.StatusCode.UNAUTHENTICATED),
    (NoSuchStudy, grpc.StatusCode.NOT_FOUND),
    (NotAccepted, grpc.StatusCode.PERMISSION_DENIED),
    (InputError, grpc.StatusCode.INVALID_ARGUMENT),
    (OutOfStep, grpc.StatusCode.FAILED_PRECONDITION),
    (TooMany, grpc.StatusCode.RESOURCE_EXHAUSTED),
    (Unreachable, grpc.StatusCode.UNAVAILABLE),
)


def certificate_of(context: Context) -> x509.Certificate:
    properties: Mapping[str, Any] = context.auth_context()
    for pem in properties.get("x509_pem_cert", ()):
        return certificates.load_certificate(pem)
    raise NotAMember("This call needs a party's certificate.")


def protocol_of(context: Context) -> int:
    return stated_protocol(context.invocation_metadata()) or 1


class MembersOnly:
    def __init__(self, members: Members) -> None:
        self._members, self._lock, self._open_calls = members, threading.Lock(), Counter[str]()

    @contextmanager
    def __call__(self, context: Context) -> Iterator[str]:
        party = self._members.identify(certificate_of(context))
        self._members.note_protocol(party, protocol_of(context))
        refuse_other_protocol(protocol_of(context), PROTOCOL)
        with self._lock:
            if self._open_calls[party] >= limits.MAX_CALLS_PER_PARTY:
                raise TooMany(f"{party} has {limits.MAX_CALLS_PER_PARTY} calls open already.")
            self._open_calls[party] += 1
        try:
            yield party
        finally:
            with self._lock:
                self._open_calls[party] -= 1


class FewFailures:
    """Admit anyone whose address has not failed too often in this minute."""

    def __init__(self) -> None:
        self._lock, self._failures, self._since = threading.Lock(), Counter[str](), time.monotonic()

    @contextmanager
    def __call__(self, context: Context) -> Iterator[str]:
        address = context.peer().rpartition(":")[0]
        with self._lock:
            if time.monotonic() - self._since > 60:
                self._failures, self._since = Counter(), time.monotonic()
            if self._failures[address] >= limits.ENROLMENT_FAILURES_PER_MINUTE:
                raise TooMany("Too many failed enrolments from this address. Wait a minute.")
        try:
            yield ""
        except PpdmError:
            with self._lock:
                self._failures[address] += 1
            raise


class Guard(grpc.ServerInterceptor):
    def __init__(self, admit: Admission, metrics: Metrics) -> None:
        self._admit, self._metrics = admit, metrics

    def intercept_service(self, continuation: Any, details: Any) -> Any:
        handler = continuation(details)
        if handler is None or details.method.startswith("/grpc.health.v1.Health/Check"):
            return handler
        if details.method.startswith("/grpc.health."):
            return None  # Watch would let anyone hold a call open.
        method = details.method.rpartition("/")[2]
        shape = "_".join(
            "stream" if streams else "unary"
            for streams in (handler.request_streaming, handler.response_streaming)
        )
        behaviour = getattr(handler, shape)

        def one_reply(request: Any, context: Context) -> Any:
            with self._guarded(method, context):
                return behaviour(request, context)

        def many_replies(request: Any, context: Context) -> Iterator[Any]:
            with self._guarded(method, context):
                yield from behaviour(request, context)

        return getattr(grpc, f"{shape}_rpc_method_handler")(
            many_replies if handler.response_streaming else one_reply,
            handler.request_deserializer,
            handler.response_serializer,
        )

    @contextmanager
    def _guarded(self, method: str, context: Context) -> Iterator[None]:
        code, message, party = grpc.StatusCode.OK, "", ""
        try:
            with self._admit(context) as party:
                yield
        except PpdmError as error:
            code = next(
                (c for kind, c in _CODES if isinstance(error, kind)), grpc.StatusCode.ABORTED
            )
            message = str(error)
            if not isinstance(error, TooMany):  # Or a flood of calls would flood the log.
                fields = {"method": method, "code": code.name, "party": party}
                log.warning("call refused", extra={"fields": fields})
        except (OSError, sqlite3.OperationalError) as error:
            log_storage_trouble(error, method=method)
            code = grpc.StatusCode.UNAVAILABLE
            message = "The aggregator cannot store this now. Its disk may be full."
        except grpc.RpcError:
            code, message = grpc.StatusCode.CANCELLED, "The call was cut off."
        except Exception as error:
            log_bug(error, method=method)
            code, message = grpc.StatusCode.INTERNAL, "A bug in ppdm. The server's log says where."
        self._metrics.calls.labels(method, code.name).inc()
        if code is not grpc.StatusCode.OK:
            context.set_trailing_metadata(GREETING)  # It marks the words as the aggregator's own.
            context.abort(code, message[:2000])
