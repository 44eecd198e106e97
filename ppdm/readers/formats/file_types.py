"""Tell a file's format from its first bytes. Whatever has no signature is delimited text."""

import re
from importlib import import_module

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.locations import DatabaseUrl, Location
from ppdm.common.model.options import ReaderOptions
from ppdm.readers.formats.arff import ArffFile
from ppdm.readers.formats.delimited import DelimitedFile
from ppdm.readers.formats.source import Source, damage_explained
from ppdm.readers.formats.streams import Stream

# Signature, the format's name, and its module and opener, which are imported when needed.
_BINARY = (
    (rb"PAR1[\x00-\x1f]", "Parquet", "parquet", "ParquetFile"),
    (rb"PK\x03\x04|\xd0\xcf\x11\xe0", "workbook", "workbooks", "Workbook"),
    (rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01", "Stata", "statistical", "open_stata"),
    (rb"\x00{12}\xc2\xea\x81\x60", "SAS", "statistical", "open_sas"),
    (rb"HEADER RECORD\*{7}LIB", "SAS transport", "statistical", "open_sas_transport"),
    (rb"\$FL[23]", "SPSS", "statistical", "open_spss"),
)
_ARFF = r"(?i)\s*+(%.*+\s*+)*+@(relation|attribute)\s"
_OTHER = {
    "JSON": r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*\[',
    "HTML or XML": r"(?i)\s*<(\?xml|!doctype|html|table[ >])",
    "a PDF": r"%PDF-",
    "a packed SQLite database": r"SQLite format 3",
    "an Arrow file": r"ARROW1\x00",
    "an encrypted Parquet file": r"PARE[\x00-\xff]{2}\x00\x00",
    "an SPSS file with a password": r"\x1c\x00{7}ENCRYPTED",
    "a SAS CPORT file": r"\*\*COMPRESSED\*\* ",
    "a SAS catalog of formats": r"\x00{12}\xc2\xea\x81\x63",
    "an R data file": r"(RD[XAB]\d\n)?X\n\x00\x00",
    "an Access database": r"\x00\x01\x00\x00Standard (Jet|ACE)",
    "packed by 7-Zip, RAR or Zstandard": r"7z\xbc\xaf|Rar!\x1a|\(\xb5/\xfd",
}
_BINARY_SUFFIXES = (".parquet", ".xlsx", ".xlsm", ".xls", ".ods", ".dta", ".sas7bdat", ".sav")


def open_source(location: Location, options: ReaderOptions) -> Source:
    if isinstance(location, DatabaseUrl):
        return _open_database(location, options)
    stream = Stream.of(location)
    head = stream.head(2**16)
    if head.startswith(b"SQLite format 3\0") and stream.compression is None:
        return _open_database(location, options)
    for signature, kind, module, opener in _BINARY:
        if re.match(signature, head):
            open_it = getattr(import_module(f"ppdm.readers.formats.{module}"), opener)
            with damage_explained(kind):
                return _described(open_it(stream, options), stream)
    return _described(_open_text(stream, head, options), stream)


def _open_database(location: Location, options: ReaderOptions) -> Source:
    from ppdm.readers.formats.databases import Database  # SQLAlchemy is slow to import.

    return Database(location, options)


def _open_text(stream: Stream, head: bytes, options: ReaderOptions) -> Source:
    text = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe").decode("latin-1")
    if re.match(_ARFF, text.replace("\r", "\n")):
        return ArffFile(stream, options)
    for kind, signature in _OTHER.items():
        if re.match(signature, text) or re.match(signature, head.decode("latin-1")):
            raise InputError(f"This is {kind}. Save the table as CSV, Parquet or a workbook.")
    if stream.path.suffix.lower() in _BINARY_SUFFIXES and not re.search("[,;\t|].*[\r\n]", text):
        raise InputError(f"This is not a {stream.path.suffix} file. Export the table again.")
    return DelimitedFile(stream, options)


def _described(source: Source, stream: Stream) -> Source:
    source.detected = source.detected.replace(compression=stream.compression)
    return source
