"""A text file in any encoding, with any line ending, in blocks of whole lines."""

import codecs
import io
import re
from collections.abc import Iterator

from ppdm.common.basics import limits
from ppdm.common.basics.decoding import encoding_of
from ppdm.common.basics.errors import InputError
from ppdm.readers.formats.streams import Stream

BLOCK_BYTES = 2**22
GUESSED_CP1252 = (
    "Its text is not UTF-8, and is read as cp1252, which suits Western European languages only. "
    "For others give --encoding, such as cp1250 or cp1251."
)
_NUL_PADDING = re.compile(r'(?<!\0)\0{1,255}+(?=[,;|"\t\n]|\Z)')


class TextFile:
    """A large file is never held whole, so its first block beyond ASCII gives its encoding."""

    def __init__(self, stream: Stream, encoding: str | None) -> None:
        self._stream = stream
        self._encoding = known_encoding(encoding) if encoding else None
        self.warnings: list[str] = []
        self.stored_bytes_read = 0

    @property
    def encoding(self) -> str:
        return (self._encoding or "utf-8").removesuffix("-sig")

    def lines(self, first: int = 1, last: int | None = None) -> Iterator[tuple[int, str]]:
        lines = (line for block in self.blocks(first, last) for line in block[:-1].split("\n"))
        return enumerate(lines, first)

    def blocks(self, first: int = 1, last: int | None = None, *, scale: int = 1) -> Iterator[str]:
        """Lines `first` to `last`, many at a time. Each ends with a line feed."""
        number, rest = 1, ""
        try:
            for text in self._texts(BLOCK_BYTES * scale):
                text = _NUL_PADDING.sub("", text) if "\0" in text else text
                if "\0" in text:
                    raise self._undecodable(number + text.count("\n", 0, text.index("\0")))
                text = rest + text if number > 1 else (rest + text).removeprefix("\ufeff")
                cut = text.rfind("\n") + 1
                text, rest = text[:cut], text[cut:]
                if len(rest) > limits.MAX_LINE_BYTES:
                    raise InputError(
                        f"A line is longer than the limit of {limits.MAX_LINE_BYTES // 2**20} MiB. "
                        "Check that this is a table, with one row on each line."
                    )
                start, number = number, number + text.count("\n")
                if last and number > last:
                    text = text[: len(text) - len(text.split("\n", max(last - start + 1, 0))[-1])]
                text = text.split("\n", max(first - start, 0))[-1]
                if text:
                    yield text
                if last and number > last:
                    return
        except UnicodeDecodeError as error:
            raise self._undecodable(number + error.object.count(b"\n", 0, error.start)) from None
        except UnicodeError:  # UTF-16 was stated, and the file has no byte order mark.
            raise self._undecodable(number) from None

    def _texts(self, size: int) -> Iterator[str]:
        text, decoder, newlines = "", None, io.IncrementalNewlineDecoder(None, translate=True)
        for index, (piece, stored) in enumerate(self._stream.pieces(size)):
            self.stored_bytes_read = stored
            if len(piece) < size:
                piece = piece.rstrip(b"\x1a")  # Old Windows programs end a file with Ctrl-Z.
            is_ascii = piece.isascii() and (index > 0 or b"\0" not in piece[:4])
            if self._encoding is None and not is_ascii:
                self._encoding = encoding_of(piece)
                if self._encoding is None:
                    raise InputError("It is no table, and no text. If it is text, give --encoding.")
                self.warnings += [GUESSED_CP1252] * (self._encoding == "cp1252")
            if self._encoding and not decoder:
                decoder = codecs.getincrementaldecoder(self.encoding)()
            yield (text := newlines.decode(decoder.decode(piece) if decoder else piece.decode()))
        text += decoder.decode(b"", final=True) if decoder else ""  # Raises at half a character.
        if not text.endswith("\n"):
            yield "\n"

    def _undecodable(self, line: int) -> InputError:
        return InputError(
            f"The text on line {line} is not valid {self.encoding}, so the file has another "
            "encoding, mixes two, or is not a table. Give --encoding, or save it again as UTF-8."
        )


def known_encoding(encoding: str) -> str:
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(
            f"There is no encoding {encoding!r}. Give --encoding as utf-8, cp1252 or the like."
        ) from None
    return codecs.lookup(encoding).name.removesuffix("-sig")
