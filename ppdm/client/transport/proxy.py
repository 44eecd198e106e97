"""How to reach the aggregator: directly, or through an HTTP CONNECT proxy."""

from __future__ import annotations

import os
import urllib.request
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, urlsplit

import grpc
from cryptography import x509

from ppdm.common.basics.addresses import endpoint, is_in_any, is_loopback
from ppdm.common.basics.errors import InputError
from ppdm.common.protocol import certificates, channel_options


@dataclass(frozen=True)
class Route:
    host: str
    port: int
    authority: x509.Certificate
    chosen_proxy: str | None = field(default=None, repr=False)

    @property
    def address(self) -> str:
        return endpoint(self.host, self.port)

    @property
    def proxy(self) -> str | None:
        """The one given to `join`, else the environment's. That one never applies to loopback."""
        if self.chosen_proxy:
            return self.chosen_proxy
        found = os.environ.get("https_proxy") or os.environ.get("HTTPS_PROXY")
        if not found or is_loopback(self.host) or urllib.request.proxy_bypass(self.host):
            return None
        exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
        return None if is_in_any(self.host, exempt) else checked_proxy(found)

    def channel(self, key: bytes | None = None, certificate: bytes | None = None) -> grpc.Channel:
        proxy = self.proxy
        if proxy:  # Or gRPC would let no_proxy overrule even the proxy that `join` was given.
            os.environ["no_grpc_proxy"] = ""  # noqa: SIM112
        routing = ("grpc.http_proxy", proxy) if proxy else ("grpc.enable_http_proxy", 0)
        trust = grpc.ssl_channel_credentials(certificates.pem(self.authority), key, certificate)
        return grpc.secure_channel(
            f"dns:///{self.address}", trust, (*channel_options.CLIENT, routing)
        )


def checked_proxy(url: str) -> str:
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme == "http" and parts.hostname:
            login, at, place = parts.netloc.rpartition("@")
            return f"http://{quote(unquote(login), safe=':')}{at}{place}" + (
                "" if parts.port else ":80"
            )
    except ValueError:
        pass
    # Not quoted, as it may hold a password.
    raise InputError("A proxy's address has the form http://[USER:PASSWORD@]HOST:PORT.")
