"""The server's folder: its settings, keys, database and studies."""

from __future__ import annotations

import sqlite3
import threading
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from cryptography import x509

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.files import private_folder, read_toml, write_atomically
from ppdm.common.basics.integrity import Damaged
from ppdm.common.protocol import certificates
from ppdm.secure.keystream import derived
from ppdm.server.store.authority import Authority, host_names
from ppdm.server.store.database import RESTORE, Database
from ppdm.server.store.settings import ServerSettings

SETTINGS, DATABASE, STUDIES = "server.toml", "state.db", "studies"
CA_KEY, CA_CERTIFICATE, KEY, CERTIFICATE = "ca.key", "ca.pem", "server.key", "server.pem"

_WRITE_SETTINGS = "Take it from a backup, or write it again with `host`, `port` and `enrol_port`."


class ServerHome(AbstractContextManager["ServerHome"]):
    def __init__(self, path: Path) -> None:
        if not (path / SETTINGS).is_file():
            if (path / STUDIES).is_dir() and (path / CA_KEY).exists():
                raise Damaged(path / SETTINGS, "is missing", _WRITE_SETTINGS)
            raise InputError(
                f"{path} is not a server folder. Make one with `ppdm-server init --host NAME`, "
                "or point to yours with --home."
            )
        if not (path / DATABASE).is_file():
            raise Damaged(path / DATABASE, "is missing", RESTORE)
        self.path, self._issuing = path, threading.Lock()
        self.settings, self.authority = _settings(path / SETTINGS), _authority(path)
        self.noise_secret = derived(certificates.key_pem(self.authority.key), "noise")
        """From the one key that every backup holds, so that a restored server draws the same."""
        try:
            self.database = Database(path / DATABASE)
        except (sqlite3.DatabaseError, UnicodeError) as error:
            if getattr(error, "sqlite_errorname", "SQLITE_ERROR") != "SQLITE_ERROR":
                raise  # The disk is full or busy, and the file may be sound.
            raise Damaged(path / DATABASE, "cannot be opened", RESTORE) from None
        try:
            self._refuse_forgotten_studies()
        except BaseException:
            self.database.close()
            raise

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
        Database(path / DATABASE, is_new=True).close()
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
        """The key and its certificate in PEM. Parties trust the CA, so both can be replaced."""
        with self._issuing:
            try:
                key = certificates.load_key(self.path / KEY)
            except Damaged:
                key = certificates.new_key(self.path / KEY)
            with suppress(Damaged):
                certificate = certificates.stored_certificate(self.path / CERTIFICATE)
                if self._is_fit(certificate, key):
                    return certificates.key_pem(key), certificates.pem(certificate)
            issued = certificates.pem(
                self.authority.for_server(self.settings.host, key.public_key())
            )
            write_atomically(self.path / CERTIFICATE, issued)
            self.database.record("server certificate issued")
            return certificates.key_pem(key), issued

    def _is_fit(self, certificate: x509.Certificate, key: certificates.PrivateKey) -> bool:
        return (
            certificates.issued_by(certificate, self.authority.certificate)
            and certificate.public_key() == key.public_key()
            and host_names(self.settings.host) in [each.value for each in certificate.extensions]
            and not certificates.is_due_for_renewal(certificate)
            and not certificates.is_not_yet_valid(certificate)
        )

    def _refuse_forgotten_studies(self) -> None:
        """An older copy of the database, or release 1's without its write-ahead log, lacks some."""
        # A study gets files only once it is in the database, so the folders are listed first.
        stored = {file.parent.name for file in (self.path / STUDIES).glob(f"{'?' * 32}/[!.]*")}
        if unknown := stored - {row[0] for row in self.database.run("SELECT uid FROM studies")}:
            raise Damaged(
                self.path / DATABASE,
                f"is older than the studies beside it, and lacks {len(unknown)} of them",
                f"{RESTORE} To give those up instead, move {self.path / STUDIES / min(unknown)} "
                f"{'and the others ' * (len(unknown) > 1)}out of the folder.",
            )


def _settings(path: Path) -> ServerSettings:
    try:
        return ServerSettings.checked(read_toml(path), str(path))
    except InputError as error:
        raise InputError(f"{error} Correct the file, or take it from a backup.") from None


def _authority(folder: Path) -> Authority:
    key = certificates.load_key(folder / CA_KEY, RESTORE)
    remedy = f"Copy {CA_CERTIFICATE} from a backup, or from any party's folder."
    certificate = certificates.stored_authority(folder / CA_CERTIFICATE, remedy)
    if certificate.public_key() != key.public_key():
        raise Damaged(folder / CA_KEY, f"is not the key of {CA_CERTIFICATE}", RESTORE)
    return Authority(key, certificate)
