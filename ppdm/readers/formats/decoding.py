"""Text in any encoding, with any line ending, as blocks of whole UTF-8 lines."""

import codecs
import re
from collections.abc import Generator
from contextlib import closing

from ppdm.common.basics import limits
from ppdm.common.basics.decoding import encoding_of
from ppdm.common.basics.errors import InputError
from ppdm.readers.formats.streams import Stream

GUESSED_CP1252 = (
    "Its text is not UTF-8, and is read as cp1252, which suits Western European languages only. "
    "For others give --encoding, such as cp1250 or cp1251."
)
_NUL_PADDING = re.compile(rb'(?<!\0)\0{1,255}+(?=[,;|"\t\n])')
codecs.register_error("ppdm.zero", lambda error: ("\0?", error.end))  # type: ignore[attr-defined]


class _Undecodable(Exception):
    def __init__(self, lines_before: int) -> None:
        self.lines_before = lines_before


class TextFile:
    def __init__(self, stream: Stream, encoding: str | None) -> None:
        self._stream = stream
        self._is_stated = bool(encoding)
        self.encoding = known_encoding(encoding) if encoding else _found_encoding(stream)
        self.stored_bytes_read = 0

    @property
    def warnings(self) -> list[str]:
        return [GUESSED_CP1252] if self.encoding == "cp1252" and not self._is_stated else []

    def blocks(self, size: int = 2**22) -> Generator[bytes]:
        """Each ends with a line feed, the only line ending that is left."""
        try:
            yield from self._decoded(size)
        except _Undecodable:
            raise self._explain(size) from None

    def _decoded(self, size: int) -> Generator[bytes]:
        for number, block in enumerate(self._whole_lines(size)):
            if b"\r" in block:
                block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            if b"\0" in block:
                block = _NUL_PADDING.sub(b"", block) if self.encoding == "utf-8" else block
                if (nul := block.find(b"\0")) >= 0:
                    raise _Undecodable(block.count(b"\n", 0, nul))
            yield block if number else block.removeprefix(codecs.BOM_UTF8)

    def _whole_lines(self, size: int) -> Generator[bytes]:
        rest = b""
        for piece, last in self._pieces(size):
            # A final carriage return may be the first half of a pair.
            cut = max(piece.rfind(b"\n"), piece.rfind(b"\r", 0, -1)) + 1
            if last:
                # Old Windows programs end a file with Ctrl-Z.
                piece = piece.rstrip(b"\x1a")
                piece += b"" if piece.endswith((b"\n", b"\r")) else b"\n"
                cut = len(piece)
            if cut:
                yield b"".join((rest, memoryview(piece)[:cut]))
            rest = piece[cut:] if cut else rest + piece
            if len(rest) > limits.MAX_LINE_BYTES:
                raise InputError(
                    f"A line is longer than the limit of {limits.MAX_LINE_BYTES // 2**20} MiB. "
                    "Check that this is a table, with one row on each line."
                )

    def _pieces(self, size: int) -> Generator[tuple[bytes, bool]]:
        decoder = codecs.getincrementaldecoder(self.encoding)("ppdm.zero")
        with closing(self._stream.pieces(size)) as pieces:
            following, stored = next(pieces, (b"", 0))
            while piece := following:
                following, self.stored_bytes_read = next(pieces, (b"", stored))
                stored = self.stored_bytes_read
                # A short end joins the piece before it, so a footer is seen below its table.
                if len(following) < size:
                    piece, following = piece + following, b""
                yield _recode(decoder, piece, not following), not following

    def _explain(self, size: int) -> InputError:
        """Lines are counted only once something has gone wrong."""
        line = 1
        try:
            for block in self._decoded(size):
                line += block.count(b"\n")
        except _Undecodable as fault:
            line += fault.lines_before
        return InputError(
            f"The text on line {line} is not valid {self.encoding}, so the file has another "
            "encoding, mixes two, or is not a table. Give --encoding, or save it again as UTF-8."
        )


def _found_encoding(stream: Stream) -> str:
    """A large file is judged by its first 4 MiB that are not all ASCII."""
    with closing(stream.pieces(2**22)) as pieces:
        telling = next((p for p, _ in pieces if not p.isascii() or b"\0" in p[:4]), None)
    if (found := "utf-8" if telling is None else encoding_of(telling.rstrip(b"\x1a"))) is None:
        raise InputError("It is not text, and not a table. If it is text, give --encoding.")
    return found.removesuffix("-sig")


def _recode(decoder: codecs.IncrementalDecoder, piece: bytes, final: bool = True) -> bytes:
    """What cannot be decoded becomes zero bytes, which are then reported by their line."""
    try:
        return decoder.decode(piece, final).encode()
    except UnicodeError:
        return b"\0\n"


def known_encoding(encoding: str) -> str:
    try:
        "".encode(encoding)
        name = codecs.lookup(encoding).name
    except (LookupError, ValueError):
        raise InputError(
            f"There is no encoding {encoding!r}. Give --encoding as utf-8, cp1252 or the like."
        ) from None
    return "utf-8" if name == "utf-8-sig" else name
