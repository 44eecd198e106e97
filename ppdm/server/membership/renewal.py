"""A listener's TLS credentials, which take up a renewed certificate without a restart."""

import sqlite3

import grpc

from ppdm.common.basics.errors import PpdmError
from ppdm.common.protocol import certificates
from ppdm.server.store.home import ServerHome
from ppdm.server.store.logs import log_storage_trouble


def renewing_credentials(home: ServerHome, *, mutual: bool) -> grpc.ServerCredentials:
    authority, in_use = certificates.pem(home.authority.certificate), home.server_credentials()

    def before_each_handshake() -> grpc.ServerCertificateConfiguration | None:
        nonlocal in_use
        try:
            latest = home.server_credentials()
        except (OSError, sqlite3.Error, PpdmError) as error:
            log_storage_trouble(error)
            return None
        # Only on a change: gRPC can crash if it swaps them while another handshake is starting.
        if latest == in_use:
            return None
        in_use = latest
        return grpc.ssl_server_certificate_configuration([latest], authority)

    return grpc.dynamic_ssl_server_credentials(
        grpc.ssl_server_certificate_configuration([in_use], authority),
        before_each_handshake,  # type: ignore[arg-type]
        require_client_authentication=mutual,
    )
