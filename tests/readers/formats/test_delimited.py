import bz2
import gzip
import lzma

import pytest

from ppdm.common.basics import limits
from ppdm.common.model.options import ColumnRoles
from ppdm.readers import column_names, load_dataset

PEOPLE = {"id": ["a1", "b2"], "age": [30, 41]}
CLEAN = "id,age\na1,30\nb2,41\n"


@pytest.mark.parametrize(
    "content",
    [
        "id,age\na1,30\nb2,41",
        "id;age\r\na1;30\r\nb2;41\r\n",
        "id\tage\ra1\t30\rb2\t41\r",
        "id|age\r\r\na1|30\r\r\nb2|41\r\r\n\x1a",
        "id   age\n a1  30\n b2  41\n",
        "id,age,\na1,30\nb2,41\n",
        "id,age\na1,30,\nb2,41,,\n",
        ",id,age,,\n,a1,30,,\n,b2,41,,\n",
        "\n\nid,age\n\na1,30\n,\n  \nb2,41\n\n",
        ' id , age \n "a1" , 30 \n b2 ,\xa041\n',
        '"id","age"\n"a1","30"\n"",""\n"b2","41"\n',
        "sep=;\nid;age\na1;30\nb2;41\n",
        "Patients\n\nid,age\na1,30\nb2,41\n",
        "Patients,\nExported,2024-01-05\n,\nid,age\na1,30\nb2,41\n",
        "Patients, north, 2024\nid;age\na1;30\nb2;41\n",
        "# made by a script, today\nid,age\na1,30\nb2,41\n",
        "id,age\na1,30\nid,age\nb2,41\n",
        CLEAN + "Total,71\n",
        CLEAN + "\nSource: the registry\n",
        "id,age\na1\0\0,30\nb2,41\n",
        *(
            CLEAN.encode(name)
            for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
        ),
        *(pack(CLEAN.encode()) for pack in (gzip.compress, bz2.compress, lzma.compress)),
    ],
    ids=lambda content: "",
)
def test_dialects_are_found(read, content):
    assert read(content) == PEOPLE


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("1,2,3\n4,5,6\n", ("column1", "column2", "column3")),
        ("39, Private\n50, State\n", ("column1", "column2")),
        ("red,big\nblue,small\nred,big one\nblue,big\n", ("column1", "column2")),
        ("P1,a@example.org\nP2,b@example.org\n", ("column1", "column2")),
        ("colour,size\nred,big\nblue,small\n", ("colour", "size")),
        ("0,1,2\n0.5,3,4\n1.5,2,9\n", ("0", "1", "2")),
        ("town,2019,2020\nLeeds,5,6\nYork,7,8\n", ("town", "2019", "2020")),
        (",age\n0,30\n1,41\n", ("column1", "age")),
        ('"weight\n(kg)",b\n1,2\n', ("weight (kg)", "b")),
        ("full name\nAda King\nAlan Turing\n", ("full name",)),
        ("id,tags\n1,a;b\n2,c;d\n", ("id", "tags")),
    ],
)
def test_header_is_told_from_data(saved, content, names):
    assert column_names(saved(content)) == names


def test_flags_override_what_is_found(read):
    assert read("5,7\n1,2\n", header_row=1) == {"5": [1], "7": [2]}
    assert read("a,b\nc,d\n", header_row=0) == {"column1": ["a", "c"], "column2": ["b", "d"]}
    assert read('say "what\nx,y\na,b\n1,2\n', header_row=3) == {"a": [1], "b": [2]}
    assert read("a;b,c\n1;2,3\n", delimiter=",") == {"a;b": ["1;2"], "c": [3]}
    assert read("город,n\nКиев,1\n".encode("cp1251"), encoding="cp1251")["город"] == ["Киев"]


def test_quotes(read):
    content = 'a,b\n"x, ""y""\nz",1\n5" pipe,2\n"Big" Joe,3\n'
    assert read(content) == {"a": ['x, "y"\nz', '5" pipe', '"Big" Joe'], "b": [1, 2, 3]}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("id,age\n1,30\n2,SECRET,9\n3,50\n", "line 3"),
        ("id,age\n1,30\n\nSECRET\n3,50\n", "line 4"),
        ('id,note\n1,"two\nlines"\n2,SECRET,9\n3,x\n', "line 4"),
        ('id,note\n1,a\n2,"SECRET\n3,c\n', "line 3"),
        ('id,note\n1,a\n2,"SECRET\n3,"c"\n', "line 3"),
        ("SECRET,SECRET,x\n1,2,3\n", "Columns 1 and 2"),
        ("x\n1,5\n2,5\n", "--header-row"),
        ("SECRET,list\n\nid,town\nA,x\nB,y\n", "--header-row"),
        ("id,age\n", "no rows"),
        ("\n\n", "empty"),
        ('[{"id": "SECRET"}]', "JSON"),
        (bytes(range(256)) * 4, "--encoding"),
        (b"a,b\nZo\xeb,1\nZo\xeb,2\nZo\x81,3\n", "line 4"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
    ],
    ids=lambda value: "",
)
def test_faults_are_placed_and_no_cell_is_quoted(refusal, content, expected):
    message = refusal(content)
    assert expected in message and "SECRET" not in message


@pytest.mark.parametrize(
    "options",
    [
        {"encoding": "klingon"},
        {"encoding": "hex"},
        {"delimiter": "ab"},
        {"decimal": "x"},
        {"decimal": ",", "thousands": ","},
        {"date_format": "%Q"},
        {"header_row": 9},
        {"header_row": -1},
    ],
)
def test_bad_flags_are_named(refusal, options):
    assert next(iter(options)).replace("_", "-") in refusal(CLEAN, **options).replace("_", "-")


def test_paths_that_are_no_file(refusal, tmp_path):
    assert "no such file" in refusal(tmp_path / "absent.csv")
    assert "folder" in refusal(tmp_path)


def test_the_end_of_a_file_counts_as_much_as_its_start(read, refusal, monkeypatch):
    monkeypatch.setattr("ppdm.readers.formats.decoding.BLOCK_BYTES", 4000)
    body = "a,b\n" + "".join(f"{i},x\n" for i in range(1, 2000))
    assert read(body + "007,x\n")["a"][-2:] == ["1999", "007"]
    assert read(body + "9007199254740993,x\n")["a"][-1] == "9007199254740993"
    assert read(body + '"1,234.5",x\n')["a"][-2:] == [1999, 1234.5]
    assert read((body + "5,Zoë\n").encode("cp1252"))["b"][-1] == "Zoë"
    assert len(read(body + "Total,5\n")["a"]) == 1999
    assert "line 2001" in refusal(body + "many,x\n")
    assert "line 2001" in refusal(body + "5,x,y\n")
    assert "line 2002" in refusal(("a,b\n0,Zoë\n" + body[4:]).encode() + b"5,Zo\xeb\n")


def test_text_that_seldom_repeats(read, monkeypatch):
    monkeypatch.setattr("ppdm.readers.formats.decoding.BLOCK_BYTES", 20_000)
    cells = [f"k{n}" for n in range(15_000)] + [None, "k0"]
    assert read("a,b\n" + "".join(f"{cell or ''},1\n" for cell in cells))["a"] == cells


def test_lines_count_blank_rows_and_breaks_within_cells(saved):
    path = saved('Title\n\nid,note,n\n1,"a\nb",5\n\n2,c,6\n')
    assert load_dataset(path, ColumnRoles()).lines.tolist() == [4, 7]


def test_limits(refusal, monkeypatch):
    width = range(limits.MAX_COLUMNS + 1)
    assert "10,000" in refusal(",".join(f"c{i}" for i in width) + "\n" + "1," * len(width))
    assert "line 3" in refusal(f"a,b\n1,x\n2,{'x' * (limits.MAX_CELL_LENGTH + 1)}\n")
    assert "MiB" in refusal(gzip.compress(b"x" * (2 * limits.MAX_LINE_BYTES), 1))
    monkeypatch.setattr(limits, "MAX_ROWS", 1)
    assert "more rows" in refusal(CLEAN)
