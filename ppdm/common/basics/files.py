"""Files that survive a crash whole, or not at all.

In a folder made by `checked_folder`, each file's SHA-256 is recorded as it is stored, for
integrity.py to check. A record is the name of an empty file, `.digests/NAME.SHA256`, so it cannot
be half written. While a file is being replaced it has two, and either one passes.
"""

import errno
import hashlib
import os
import secrets
import time
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from ppdm.common.basics.decoding import decoded
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.scratch import is_scratch

UNFINISHED = ".unfinished"
DIGESTS, ABSENT = ".digests", "absent"

_MIN_REMEMBERED_BYTES = 2**20
_REMEMBERED_SECONDS = 300
_remembered: dict[tuple[int, ...], bytes] = {}


@contextmanager
def replacing(path: Path, *, private: bool = False, kept: bool = True) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is written in full and on the disk.

    One that is `kept` is deleted with `discard`, or a checked folder would count it as lost.
    """
    draft = path.with_name(f".{secrets.token_hex(8)}{UNFINISHED}")
    mode = 0o600 if private else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            sync(file, path)
        with _recording(path, draft if kept else None):
            move(draft, path)
    except OSError as error:
        error.filename, error.filename2 = str(path), None
        raise
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes, *, private: bool = False) -> None:
    with replacing(path, private=private) as file:
        file.write(data)


def sync(file: BinaryIO, path: Path) -> None:
    """Wait until what was written to `file`, which is for `path`, is on the disk."""
    file.flush()
    if not is_scratch(path):
        os.fsync(file.fileno())


def move(source: Path, target: Path) -> None:
    source.replace(target)
    _sync_folder(target.parent)  # Until then, a power cut can undo the rename.


def discard(path: Path) -> None:
    """Delete a file on purpose."""
    forget_digest(path)
    path.unlink(missing_ok=True)


def forget_digest(path: Path) -> None:
    for state in recorded_digests(path.parent).get(path.name, ()):
        _record(path, state).unlink(missing_ok=True)


def private_folder(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.mkdir(mode=0o700, exist_ok=True)
    return path


def checked_folder(path: Path) -> Path:
    """A private folder whose files' digests are recorded from now on."""
    private_folder(path)
    if not is_scratch(path):
        private_folder(path / DIGESTS)
    return path


def recorded_digests(folder: Path) -> dict[str, set[str]]:
    """By file name, each digest that it may have, in hex, or ABSENT."""
    recorded: dict[str, set[str]] = {}
    with suppress(FileNotFoundError, NotADirectoryError):
        for record in os.listdir(folder / DIGESTS):  # noqa: PTH208 (a Path for each is slow)
            name, _, state = record.rpartition(".")
            if state == ABSENT or len(state) == 64:  # File managers leave files of their own.
                recorded.setdefault(name, set()).add(state)
    return recorded


def state_on_disk(path: Path) -> str:
    try:
        return sha256_of(path).hex()
    except FileNotFoundError:
        return ABSENT


def is_disk_full(error: BaseException) -> bool:
    return getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def sweep_unfinished(folder: Path) -> None:
    """Remove what a killed process left half written. The caller holds the folder's lock."""
    for draft in folder.rglob(f".*{UNFINISHED}"):
        draft.unlink(missing_ok=True)


def sha256_of(path: Path) -> bytes:
    """A large file that has not been written to is read again only after a few minutes."""
    with path.open("rb") as file:
        stat, period = os.fstat(file.fileno()), int(time.monotonic() // _REMEMBERED_SECONDS)
        stamp = (stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, period)
        digest = _remembered.get(stamp) or hashlib.file_digest(file, "sha256").digest()
    # Where times are whole seconds, two versions of a file could have one stamp.
    if stat.st_size >= _MIN_REMEMBERED_BYTES and stat.st_mtime_ns % 10**9:
        if len(_remembered) > 1000:
            _remembered.clear()
        _remembered[stamp] = digest
    return digest


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(decoded(path.read_bytes(), path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


@contextmanager
def _recording(path: Path, draft: Path | None) -> Iterator[None]:
    """Around the moment at which `draft` becomes `path`. With no draft, nothing is recorded."""
    if not (path.parent / DIGESTS).is_dir():
        yield
        return
    before = recorded_digests(path.parent).get(path.name, set())
    after = {sha256_of(draft).hex()} if draft else set()
    if after:
        before = before or {state_on_disk(path)}
        for state in (*before, *after):
            _record(path, state).touch(mode=0o600)
        _sync_folder(path.parent / DIGESTS)
    yield
    for state in before - after:
        _record(path, state).unlink(missing_ok=True)


def _record(path: Path, state: str) -> Path:
    return path.parent / DIGESTS / f"{path.name}.{state}"


def _sync_folder(path: Path) -> None:
    if os.name != "posix" or is_scratch(path):
        return
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    except OSError as error:  # Some network and container mounts cannot sync a folder.
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.EBADF):
            raise
    finally:
        os.close(folder)
