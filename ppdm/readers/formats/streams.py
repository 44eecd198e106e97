"""A file's bytes, unpacked if they are compressed."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError
from ppdm.readers.formats.expansion import check_unpacked

_COMPRESSIONS = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9]1AY&SY",
    "xz": rb"\xfd7zXZ\x00",
    "zip": rb"PK\x03\x04",
}
_OPENERS: dict[str, Any] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Stream:
    path: Path
    compression: str | None = None

    @classmethod
    def of(cls, path: Path) -> "Stream":
        with _explained():
            if path.is_dir():
                raise InputError("This is a folder. Give the file that holds the table.")
            size = path.stat().st_size
            if not path.is_file():
                raise InputError("This is a pipe or a device. Save the table to a file first.")
            check_bytes(size, limits.MAX_FILE_BYTES)
            head = cls(path).head()
            found = next((k for k, magic in _COMPRESSIONS.items() if re.match(magic, head)), None)
            return cls(path, None if found == "zip" and _is_workbook(path) else found)

    @property
    def stored_bytes(self) -> int:
        with _explained():
            return self.path.stat().st_size

    def pieces(self, size: int) -> Generator[tuple[bytes, int]]:
        """The unpacked bytes, each piece with how much of the file on disk has been read."""
        unpacked = 0
        with _explained(), self.path.open("rb") as stored, ExitStack() as stack:
            file: IO[bytes] = stored
            if self.compression == "zip":
                archive = stack.enter_context(zipfile.ZipFile(stored))
                file = stack.enter_context(_only_member(archive))
            elif self.compression:
                file = stack.enter_context(_OPENERS[self.compression](stored, "rb"))
            while piece := file.read(size):
                check_bytes(unpacked := unpacked + len(piece), limits.MAX_FILE_BYTES)
                check_unpacked(unpacked, stored.tell())
                yield piece, stored.tell()

    def head(self, size: int = 4096) -> bytes:
        with closing(self.pieces(size)) as pieces:
            return next(pieces, (b"", 0))[0]

    def seekable(self) -> Path | io.BytesIO:
        """For libraries that jump about in a file."""
        if self.compression is None:
            return self.path
        unpacked = io.BytesIO()
        for piece, _ in self.pieces(2**24):
            unpacked.write(piece)
            check_bytes(unpacked.tell(), limits.MAX_UNPACKED_BYTES)
        unpacked.seek(0)
        return unpacked


def check_bytes(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"It holds more than the limit of {limit / 2**30:g} GiB for its format. "
            "Export fewer rows or columns."
        )


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError("There is no such file. Check the path.") from None
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"It cannot be read: {error.strerror}.") from None
        raise InputError("It is damaged or cut short. Copy or export it again.") from None


def _is_workbook(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return not {"[Content_Types].xml", "content.xml"}.isdisjoint(archive.namelist())


def _only_member(archive: zipfile.ZipFile) -> IO[bytes]:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not member.filename.startswith("__MACOSX/")
    ]
    if len(members) != 1:
        raise InputError(f"This archive holds {len(members)} files. Unpack it, and give one.")
    try:
        return archive.open(members[0])
    except NotImplementedError:
        raise InputError("This archive has an unusual compression. Unpack it first.") from None
    except RuntimeError:
        raise InputError("This archive has a password. Unpack it first.") from None
