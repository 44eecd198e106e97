"""Text in any encoding, with any line ending, as blocks of whole UTF-8 lines."""

import codecs
import re
from collections.abc import Generator
from contextlib import closing

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError
from ppdm.readers.formats.streams import Stream

GUESSED_CP1252 = (
    "Its text is not UTF-8, and is read as cp1252, which suits Western European languages only. "
    "For others give --encoding, such as cp1250 or cp1251."
)
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f\ufffd]")
_NUL_PADDING = re.compile(rb'(?<!\0)\0{1,255}+(?=[,;|"\t\n])')


class _Undecodable(Exception):
    def __init__(self, lines_before: int) -> None:
        self.lines_before = lines_before


class TextFile:
    """Goes by the byte-order mark, then strict UTF-8, then cp1252."""

    def __init__(self, stream: Stream, encoding: str | None) -> None:
        self._stream = stream
        self._stated = known_encoding(encoding) if encoding else None
        marked = marked_encoding(stream.head())
        if marked and (self._stated or marked).startswith(marked):
            self._stated = marked
        self._guessed: str | None = None
        self.stored_bytes_read = 0

    @property
    def encoding(self) -> str:
        return self._stated or self._guessed or "utf-8"

    @property
    def warnings(self) -> list[str]:
        return [GUESSED_CP1252] if self._guessed == "cp1252" else []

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
            if self._stated in (None, "utf-8") and not block.isascii():
                block = self._as_utf8(block)
            if b"\0" in block:
                block = _NUL_PADDING.sub(b"", block) if self._stated in (None, "utf-8") else block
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
        recoded = self._stated not in (None, "utf-8")
        decoder = codecs.getincrementaldecoder(self.encoding)("replace")
        with closing(self._stream.pieces(size)) as pieces:
            following, stored = next(pieces, (b"", 0))
            while piece := following:
                following, self.stored_bytes_read = next(pieces, (b"", stored))
                stored = self.stored_bytes_read
                # A short end joins the piece before it, so a footer is seen below its table.
                if len(following) < size:
                    piece, following = piece + following, b""
                yield _recode(decoder, piece, not following) if recoded else piece, not following

    def _as_utf8(self, block: bytes) -> bytes:
        try:
            block.decode()
        except UnicodeDecodeError as error:
            leniently = block.decode(errors="replace")
            # cp1252 text is valid UTF-8 here and there by chance, but not in most places.
            mixed = len(_BEYOND_ASCII.findall(leniently)) >= leniently.count("\ufffd")
            if mixed or "utf-8" in (self._stated, self._guessed):
                raise _Undecodable(block.count(b"\n", 0, error.start)) from None
            self._guessed = "cp1252"
            return _recode(codecs.getincrementaldecoder("cp1252")("replace"), block)
        if self._guessed == "cp1252":
            ascii_start = re.match(rb"[\x00-\x7f]*", block)
            raise _Undecodable(ascii_start[0].count(b"\n") if ascii_start else 0)
        self._guessed = "utf-8"
        return block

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


def marked_encoding(head: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows by a zero byte beside each digit and delimiter.
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > max(len(head) / 10, 10 * min(even, odd)):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _recode(decoder: codecs.IncrementalDecoder, piece: bytes, final: bool = True) -> bytes:
    """What cannot be decoded becomes a zero byte, which is then reported by its line."""
    try:
        return decoder.decode(piece, final).replace("\ufffd", "\0").encode()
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
