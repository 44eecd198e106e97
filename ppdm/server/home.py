"""The server's folder: its settings, keys, database and studies."""

from __future__ import annotations

import sqlite3
from contextlib import AbstractContextManager
from pathlib import Path

from cryptography import x509

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.files import private_folder, read_toml, write_atomically
from ppdm.common.protocol import certificates
from ppdm.server.authority import Authority, host_names
from ppdm.server.database import Database
from ppdm.server.settings import ServerSettings

SETTINGS, DATABASE, STUDIES = "server.toml", "state.db", "studies"
CA_KEY, CA_CERTIFICATE, KEY, CERTIFICATE = "ca.key", "ca.pem", "server.key", "server.pem"


class ServerHome(AbstractContextManager["ServerHome"]):
    def __init__(self, path: Path) -> None:
        if not (path / SETTINGS).is_file():
            raise InputError(
                f"{path} is not a server folder. Make one with `ppdm-server init --host NAME`, "
                "or point to yours with --home."
            )
        if not (path / DATABASE).is_file():
            raise InputError(f"{path / DATABASE} is missing. Restore a backup into a new folder.")
        self.path = path
        try:
            self.database = Database(path / DATABASE)
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path / DATABASE} cannot be opened: {error}.") from None
        self.settings = ServerSettings.checked(read_toml(path / SETTINGS), str(path / SETTINGS))
        self.authority = Authority(
            certificates.load_key(path / CA_KEY),
            certificates.load_certificate((path / CA_CERTIFICATE).read_bytes()),
        )

    @classmethod
    def create(cls, path: Path, settings: ServerSettings) -> ServerHome:
        used = (path / DATABASE).exists() and (path / CA_KEY).exists()
        if (path / SETTINGS).exists() or (used and (path / STUDIES).exists()):
            raise InputError(
                f"{path} is already a server folder, and its certificate authority is never "
                f"replaced. Change its settings in {SETTINGS}, or choose another --home."
            )
        if (path / CA_KEY).exists() and not (path / DATABASE).exists():
            raise InputError(f"{path} already holds a {CA_KEY}. Choose an empty folder.")
        private_folder(path)
        (path / DATABASE).touch(mode=0o600)
        Database(path / DATABASE).close()
        authority = Authority.create(certificates.new_key(path / CA_KEY))
        write_atomically(path / CA_CERTIFICATE, certificates.pem(authority.certificate))
        certificates.new_key(path / KEY)
        # Last, so that an init which was cut short can be run again.
        write_atomically(path / SETTINGS, settings.to_toml().encode())
        private_folder(path / STUDIES)
        home = cls(path)
        home.server_credentials()
        home.database.record("initialised")
        return home

    def __exit__(self, *error: object) -> None:
        self.database.close()

    def server_credentials(self) -> tuple[bytes, bytes]:
        """The key and its certificate in PEM, renewed first if that is due or the host changed."""
        key, path = certificates.load_key(self.path / KEY), self.path / CERTIFICATE
        if not path.exists() or self._is_stale(certificates.load_certificate(path.read_bytes())):
            renewed = self.authority.for_server(self.settings.host, key.public_key())
            write_atomically(path, certificates.pem(renewed))
            self.database.record("server certificate issued")
        return certificates.key_pem(key), path.read_bytes()

    def _is_stale(self, certificate: x509.Certificate) -> bool:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        return (
            names != host_names(self.settings.host)
            or certificates.is_due_for_renewal(certificate)
            or not certificates.issued_by(certificate, self.authority.certificate)
        )
