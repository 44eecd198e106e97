"""Host names and ports."""

import ipaddress
import re
from contextlib import suppress
from typing import Annotated

from pydantic import AfterValidator, Field


def ip_address_of(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = ip_address_of(host)
    return address.is_loopback if address else host.lower() == "localhost"


def is_in_any(host: str, ranges: str) -> bool:
    """Whether an IP address is in a list such as `10.0.0.0/8, fd00::1, example.org`."""
    address = ip_address_of(host)
    for entry in ranges.replace(",", " ").split() if address else ():
        with suppress(ValueError):
            if address in ipaddress.ip_network(re.sub(r"[][]", "", entry), strict=False):
                return True
    return False


def endpoint(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def split_endpoint(text: str) -> tuple[str, int | None]:
    """HOST, HOST:PORT or [IPV6]:PORT."""
    match = re.fullmatch(r"(\[.*\]|[^:]*):(\d{1,5})", text)
    host, port = (match[1], int(match[2])) if match else (text, None)
    if port is not None and port >= 2**16:
        raise ValueError("a port is at most 65535")
    return check_host(host), port


def check_host(host: str) -> str:
    host = host.removeprefix("[").removesuffix("]")
    label = r"[A-Za-z0-9]([A-Za-z0-9_-]{0,61}[A-Za-z0-9])?"
    is_name = len(host) <= 253 and re.fullmatch(rf"{label}(\.{label})*", host)
    if not is_name and (ip_address_of(host) is None or "%" in host):
        raise ValueError("give a host name or an IP address, such as ppdm.example.org, alone")
    # gRPC compares an address with a certificate's as text, so it must have the usual spelling.
    address = ip_address_of(host)
    return str(getattr(address, "ipv4_mapped", None) or address or host)


Host = Annotated[str, AfterValidator(check_host)]
Port = Annotated[int, Field(ge=0, lt=2**16)]
