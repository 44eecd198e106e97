"""Back up a server folder while it is in use, and restore one."""

import os
import re
import shutil
import sqlite3
import tarfile
import tempfile
import zlib
from contextlib import closing, suppress
from pathlib import Path

from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.files import DIGESTS, forget_digest, private_folder, replacing
from ppdm.common.basics.integrity import damage_in
from ppdm.server.membership.members import Members
from ppdm.server.store import home as layout
from ppdm.server.store.home import ServerHome

_FILES = (layout.CA_KEY, layout.CA_CERTIFICATE, layout.KEY, layout.CERTIFICATE, layout.SETTINGS)
# The settings come last, so an archive or a folder that has them is whole.
_PARTS = (layout.DATABASE, layout.STUDIES, *_FILES)


def back_up(home: ServerHome, out: Path) -> None:
    if out.resolve().parent == home.path.resolve() and out.name in _PARTS:
        raise InputError(f"{out} is one of the server's own files. Choose another --out.")
    with tempfile.TemporaryDirectory(dir=home.path, prefix=".backup-") as name:
        snapshot = Path(name)
        home.server_credentials()
        # With writers held off, every file that the database counts on is there to be linked.
        with home.database.transaction():
            _copy_database(home.path / layout.DATABASE, snapshot / layout.DATABASE)
            for file in _FILES:
                shutil.copy(home.path / file, snapshot / file)
            shutil.copytree(
                home.path / layout.STUDIES,
                snapshot / layout.STUDIES,
                ignore=_left_out,
                copy_function=_link,
            )
        _settle_digests(snapshot / layout.STUDIES, home.path / layout.STUDIES)
        with replacing(out, private=True) as target, tarfile.open(fileobj=target, mode="w") as tar:
            for part in _PARTS:
                tar.add(snapshot / part, part)
    home.database.record("backed up")


def restore(archive: Path, path: Path) -> None:
    if any((path / name).exists() for name in _PARTS):
        raise InputError(f"{path} is already a server folder. Restore into a new one with --home.")
    with (
        archive.open("rb") as source,
        tempfile.TemporaryDirectory(dir=private_folder(path)) as name,
    ):
        unpacked = Path(name)
        try:
            with tarfile.open(fileobj=source) as tar:
                _unpack(tar, unpacked)
            parts = [unpacked / part for part in _PARTS]
            if not all(part.exists() for part in parts):
                raise EOFError
        except (tarfile.TarError, EOFError, zlib.error):
            raise InputError(f"{archive} is not a whole backup of a ppdm server.") from None
        with ServerHome(unpacked) as restored:
            Members(restored).withdraw_invitations()  # They may have been used since.
            # Each party's client gives it again, once it has repeated its erasures.
            restored.database.run("UPDATE seats SET allows_publishing = 0")
            restored.database.record("restored")
        for part in parts:
            part.rename(path / part.name)


def _settle_digests(copies: Path, originals: Path) -> None:
    """A step may have stored a file between the copying of it and of its digest."""
    for folder in copies.iterdir():
        for copy in damage_in(folder):
            if copy.path.name in [each.path.name for each in damage_in(originals / folder.name)]:
                progress.warn(f"{originals / folder.name / copy.path.name} {copy.fault}.")
            else:
                forget_digest(copy.path)


def _left_out(folder: str, names: list[str]) -> list[str]:
    return [n for n in names if n.endswith(".part") or (n.startswith(".") and n != DIGESTS)]


def _unpack(tar: tarfile.TarFile, folder: Path) -> None:
    """Only plain files and folders with plain names, and all of them private."""
    name = r"\w[\w.-]*"
    for member in tar:
        if not re.fullmatch(rf"{name}(/({name}|{re.escape(DIGESTS)}))*", member.name) or not (
            member.isdir() or member.isfile()
        ):
            raise tarfile.TarError
        if member.isdir():
            private_folder(folder / member.name)
        elif source := tar.extractfile(member):
            # Not through `replacing`, which would record damaged bytes as sound.
            with open(
                folder / member.name, "wb", opener=lambda at, how: os.open(at, how, 0o600)
            ) as file:
                shutil.copyfileobj(source, file)
                file.flush()
                os.fsync(file.fileno())


def _copy_database(source: Path, target: Path) -> None:
    target.touch(mode=0o600)
    with closing(sqlite3.connect(source)) as reader, closing(sqlite3.connect(target)) as writer:
        reader.backup(writer)


def _link(source: str, target: str) -> None:
    # One that vanishes meanwhile belongs to a step that is over.
    with suppress(FileNotFoundError):
        try:
            os.link(source, target)
        except OSError:  # Some file systems have no hard links.
            shutil.copyfile(source, target)
