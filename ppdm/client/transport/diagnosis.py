"""Say why the aggregator cannot be reached, which gRPC's own errors do not."""

from __future__ import annotations

import base64
import socket
import ssl
from http.client import HTTPConnection, HTTPException
from urllib.parse import unquote, urlsplit

from ppdm.client.transport.proxy import Route
from ppdm.common.basics.errors import NotAccepted, Unreachable
from ppdm.common.protocol import certificates

_TIMEOUT_SECONDS = 5
# OpenSSL's verification codes.
_OUT_OF_DATE, _WRONG_NAME = (9, 10), (62, 64)


def check_route(route: Route) -> None:
    """Connect and shake hands as the client would, and raise an error that names the cause."""
    context = ssl.create_default_context(cadata=certificates.pem(route.authority).decode())
    context.set_alpn_protocols(["h2"])
    with _connect(route) as connection:
        try:
            context.wrap_socket(connection, server_hostname=route.host).close()
        except ssl.SSLCertVerificationError as error:
            raise NotAccepted(_untrusted(route, error.verify_code)) from None
        except OSError:
            raise Unreachable(
                f"Something at {route.address} takes the connection but does not complete TLS. "
                "A firewall or forwarder may be in the way, or the server behind it is stopped."
            ) from None


def _untrusted(route: Route, code: int) -> str:
    if code in _WRONG_NAME:
        return (
            f"Wrong host name: the aggregator answers at {route.address}, but its certificate is "
            f"not for {route.host!r}. Ask the operator for an invitation with its present name."
        )
    if code in _OUT_OF_DATE:
        return (
            "The server's certificate has expired or is not yet valid. "
            "Check this machine's clock, then ask the operator to check theirs."
        )
    return (
        f"Wrong CA: the certificate at {route.address} was not issued by this federation's "
        "certificate authority. Either another server answers there, or a firewall does TLS "
        "inspection, from which this address must be exempted."
    )


def _connect(route: Route) -> socket.socket:
    if proxy := route.proxy:
        return _tunnel(route, proxy)
    try:
        return socket.create_connection((route.host, route.port), _TIMEOUT_SECONDS)
    except socket.gaierror:
        raise Unreachable(
            f"The host name {route.host!r} cannot be found. Check it, and this machine's DNS."
        ) from None
    except OSError as error:
        raise Unreachable(
            f"Cannot connect to {route.address} ({error.strerror or 'no answer'}): the server is "
            "stopped, or the port is blocked. Ask the operator whether it is running."
        ) from None


def _tunnel(route: Route, proxy: str) -> socket.socket:
    parts, headers = urlsplit(proxy), {}
    if parts.username:
        login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        headers["Proxy-Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
    tunnel = HTTPConnection(parts.hostname or "", parts.port, _TIMEOUT_SECONDS)
    tunnel.set_tunnel(route.host, route.port, headers)
    try:
        tunnel.connect()
    except (OSError, HTTPException) as error:
        tunnel.close()
        raise Unreachable(
            f"The proxy at {parts.hostname}:{parts.port} gives no connection to {route.address} "
            f"({str(error)[:200]}). Check the proxy, and that the server is running."
        ) from None
    return tunnel.sock
