"""Small files that unpack to gigabytes, written without unpacking them."""

import gzip
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

LONG_TEXT, ROWS = "x" * 20_000, 200_000


def long_text_parquet(path):
    cells = pa.DictionaryArray.from_arrays(np.zeros(ROWS, np.int32), [LONG_TEXT])
    pq.write_table(pa.table({"note": cells}), path, store_schema=False, compression="zstd")


def constant_parquet(path):
    zeros = pa.table(dict.fromkeys("abcdefghijklmnopqrst", np.zeros(1_000_000, np.int8)))
    with pq.ParquetWriter(path, zeros.schema, compression="zstd") as writer:
        for _ in range(2):
            writer.write_table(zeros)


def _xlsx(path, rows):
    """With no <dimension>, which nothing obliges a writer to get right."""
    book = openpyxl.Workbook()
    book.active["A1"] = "note"
    book.save(path)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts["xl/sharedStrings.xml"] = f"<sst><si><t>note</t></si><si><t>{LONG_TEXT}</t></si></sst>"
    parts["xl/worksheets/sheet1.xml"] = (
        '<worksheet><sheetData><row r="1"><c r="A1" t="s"><v>0</v></c></row>'
        f"{rows}</sheetData></worksheet>"
    )
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)


def long_text_xlsx(path):
    row = '<row r="{0}"><c r="A{0}" t="s"><v>1</v></c></row>'
    _xlsx(path, "".join(map(row.format, range(2, ROWS // 10))))


def stray_cell_xlsx(path):
    _xlsx(path, '<row r="1048576"><c r="CL1048576"><v>1</v></c></row>')


def unplaced_cell_xlsx(path):
    _xlsx(path, f'<row r="1048576">{"<c/>" * 89}<c><v>1</v></c></row>')


def formatted_far_cell_xlsx(path):
    """Harmless: a cell that holds only a format."""
    _xlsx(path, '<row><c r="A2"><v>1</v></c></row><row><c r="CL1048576" s="0"/></row>')


def repeated_cell_ods(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr(
            "content.xml",
            '<table:table table:name="S"><table:table-row table:number-rows-repeated="1000000">'
            '<table:table-cell office:value-type="float" office:value="1" '
            'table:number-columns-repeated="90"/></table:table-row></table:table>',
        )


def cells_gzip(path):
    """Two billion cells."""
    header = ",".join(f"c{n}" for n in range(100)) + "\n"
    rows = gzip.compress((b"0," * 99 + b"0\n") * 20_000)
    path.write_bytes(gzip.compress(header.encode()) + rows * 1_000)


def blank_gzip(path):
    path.write_bytes(gzip.compress(b"a,b\n1,2\n") + gzip.compress(b" " * 2**22 + b"\n") * 2_000)


def sparse_arff(path):
    """1.8 billion cells."""
    header = "".join(f"@attribute a{n} numeric\n" for n in range(9_000))
    path.write_text(f"@relation r\n{header}@data\n" + "{0 1}\n" * ROWS)


def wide_gzip(path):
    """Two billion cells, nearly all empty."""
    header = ",".join(f"c{n}" for n in range(10_000)) + "\n"
    rows = gzip.compress((b"1" + b"," * 9_999 + b"\n") * 200)
    path.write_bytes(gzip.compress(header.encode()) + rows * 1_000)
