import pandas as pd
import pytest

import ppdm
from ppdm.common.model.options import ColumnRoles, ReaderOptions
from ppdm.readers import load_dataset

BODY = "a,30,F\nb,41,M\nc,52,F\n"
PEOPLE = {"id": ["a", "b", "c"], "age": [30, 41, 52], "sex": ["F", "M", "F"]}
KEYS = ",".join(f'"{{""ImportId"":""QID{n}""}}"' for n in range(3))


@pytest.mark.parametrize(
    "extra",
    [
        "--,---,---\n",
        "------------\n",
        ",years,\n",
        ",-,-\n",
        ",10^9/L,\n",
        "-,(years),[F/M]\n",
        f'Who,"Your age,\nin years",Sex\n{KEYS}\n',
        "Your code,How old are you?,What is your sex?\n",
    ],
)
def test_a_second_header_is_skipped_with_a_warning(read, caplog, extra):
    assert read(f"id,age,sex\n{extra}{BODY}") == PEOPLE
    assert "no person" in caplog.text and " 2 " in caplog.text


def test_the_output_of_psql(read):
    content = " id | age | sex\n----+-----+-----\n" + BODY.replace(",", " | ") + "(3 rows)\n"
    assert read(content) == PEOPLE


@pytest.mark.parametrize("first", ["z,unknown,M", "z,,", ",NA,"])
def test_a_first_person_with_odd_cells_is_not_skipped(read, first):
    assert len(read(f"id,age,sex\n{first}\n{BODY}", missing="unknown")["id"]) == 4


def test_a_row_of_words_is_never_skipped_unasked(read, refusal):
    content = "id,age\nz,unknown\n1,30\n2,41\n3,52\n"
    assert "--skip-lines 2" in refusal(content)
    assert read(content, skip_lines=[2])["age"] == [30, 41, 52]


@pytest.mark.parametrize("id", [None, "id"])
@pytest.mark.parametrize("word", ["Subtotal", "North Total", "Zwischensumme"])
def test_subtotals_are_skipped_with_a_warning(read, caplog, word, id):
    content = f'id,cost\n1,10\n2,"1,020.5"\n{word},"1,030.5"\n3,5\n4,6\n{word},11\n5,7\n'
    assert read(content, id=id)["cost"] == [10, 1020.5, 5, 6, 7]
    assert "lines 4 and 7" in caplog.text


def test_a_subtotal_operation_is_a_category(read):
    content = "kind,age\nTotal,50\nPartial,61\nPartial,33\nSubtotal,72\nTotal,44\nPartial,58\n"
    assert len(read(content)["age"]) == 6


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_notes_below_the_table(tmp_path, read, refusal, suffix):
    rows = [[f"p{n}", 30 + n] for n in range(10)] + [["Ages are at", "admission"]]
    frame, path = pd.DataFrame(rows, columns=["id", "age"]), tmp_path / f"a.{suffix}"
    (frame.to_csv if suffix == "csv" else frame.to_excel)(path, index=False)
    assert "--last-row 11" in refusal(path)
    assert read(path, last_row=11)["age"] == list(range(30, 40))
    assert read(path, last_row=6, skip_lines="2,4")["age"] == [31, 33, 34]


def test_lines_are_the_files_own_in_every_block(read, small_blocks):
    content = "Title\n\nid,n\n" + "".join(f"p{n},{n}\n" for n in range(4, 900)) + '"never closed\n'
    for last in (300, 301, 899):
        found = read(content, skip_lines=[4, 250], last_row=last)["n"]
        assert found == [n for n in range(5, last + 1) if n != 250]


def test_a_skipped_line_does_not_make_a_title_of_the_header(read):
    assert list(read("a,b\nx,y\nred,big\nblue,small\nred,big\n", skip_lines=2)) == ["a", "b"]


def test_an_option_that_chooses_rows_is_never_ignored(tmp_path, refusal):
    pd.DataFrame({"a": [1]}).to_parquet(path := tmp_path / "a.parquet")
    assert "--last-row" in refusal(path, last_row=1)
    assert "--query" in refusal("a,b\n1,2\n", query="SELECT * FROM t WHERE consent")
    assert "skip_lines" in refusal("a,b\n1,2\n", skip_lines="two")


def test_only_a_table_among_others_is_read_without_it(saved, caplog):
    path, options = saved("a,b\n1,2\n"), ReaderOptions(query="SELECT * FROM t WHERE consent")
    with pytest.raises(ppdm.InputError, match="--query"):
        load_dataset(path, ColumnRoles(), options, lenient=True)
    assert load_dataset(path, ColumnRoles(), options, one_of_several=True).rows == 1
    assert "--query" in caplog.text
