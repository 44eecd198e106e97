import pytest


def column(*cells, delimiter="\t"):
    return f"n{delimiter}x\n" + "".join(f"{n}{delimiter}{cell}\n" for n, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["10", "missing", "30", "-999", "50"], [10, None, 30, None, 50]),
        (["1", "", "?", "NA", "N/A", "null", "#N/A", "nan"], [1] + [None] * 7),
        (["1,5", "-0,25", "3"], [1.5, -0.25, 3]),
        (["1.234,5", "1.000"], [1234.5, 1000]),
        (["1,234.5", "1,000", "12,34,567"], [1234.5, 1000, 1234567]),
        (["1 234,5", "12\u202f000"], [1234.5, 12000]),
        (["1'234.5", "−2", "(3.5)", "4-", "+5"], [1234.5, -2, -3.5, -4, 5]),
        (["$1,200.50", "-$3"], [1200.5, -3]),
        (["7%", "12.3 %"], [0.07, 0.123]),
        ([".5", "1e-3", "2.E2"], [0.5, 0.001, 200]),
        (["(1 200,50)", "#WERT!", "#NAME?", "3,5"], [-1200.5, None, None, 3.5]),
        (["007", "008", "7"], ["007", "008", "7"]),
        (["038.9", "38.9", "250.00"],) * 2,
        (["01.2020", "11.2021"],) * 2,
        (["0038.90", "0250.00"], [38.9, 250]),
        (
            ["1. MÄRZ 2020", "1er juil. 2020", "3 de enero de 2020", "02-Okt-2020", "Jun  4 2020"],
            ["2020-03-01", "2020-07-01", "2020-01-03", "2020-10-02", "2020-06-04"],
        ),
        (["2020年1月3日", "2020. 1. 4.", "13.1.2020."], ["2020-01-03", "2020-01-04", "2020-01-13"]),
        (
            ["01-JAN-1990 10.15.30.000000 PM", "13/1/2020 12:15 a. m."],
            ["1990-01-01 22:15:30", "2020-01-13 00:15:00"],
        ),
        (["01234", "90210"] * 5, ["01234", "90210"] * 5),
        (["00040", "00120"] * 5, [40, 120] * 5),
        (["1234567890123456789", "1234567890123456788"],) * 2,
        (["+4930123456", "+4930123457"],) * 2,
        (["TRUE", "false", "True", "NA"], ["true", "false", "true", None]),
        (["Yes", "no", "YES"], ["yes", "no", "yes"]),
        (["NA", "EU", "?", "None"], ["NA", "EU", None, "None"]),
        (["2", "4", "more"] * 5,) * 2,
        (["2020-01-31", "2020/2/1", "0000-00-00"], ["2020-01-31", "2020-02-01", None]),
        (["2020-01-31", "2020-02-01 10:30"], ["2020-01-31", "2020-02-01 10:30:00"]),
        (["2020-01-31T00:30:00+01:00"], ["2020-01-30 23:30:00"]),
        (["13/01/2020", "1/2/2020"], ["2020-01-13", "2020-02-01"]),
        (["01/13/2020", "1/2/2020"], ["2020-01-13", "2020-01-02"]),
        (
            ["5 Jan 1500", "March 3rd, 2020", "07SEP2021"],
            ["1500-01-05", "2020-03-03", "2021-09-07"],
        ),
        (
            ["2020-01-01T10:00:00+02:00", "1/13/2020 12:30 AM"],
            ["2020-01-01 08:00:00", "2020-01-13 00:30:00"],
        ),
    ],
)
def test_spellings(read, cells, expected):
    assert read(column(*cells))["x"] == expected


@pytest.mark.parametrize(
    ("cells", "line", "flag"),
    [
        (["10", "twelve", "30"], 3, "--categorical"),
        ([*map(str, range(30)), *["untested"] * 70], 32, "--missing"),
        (["1.5", "2.5", "3,5"], 4, "--decimal"),
        (["$5", "$6", "€7"], 4, "--missing"),
        (["5", "6", "7%"], 4, "--missing"),
        (["950", "1.234"], 3, "--decimal"),
        (["950", "1,234"], 3, "--decimal"),
        (["1", "-Infinity"], 3, "--missing"),
        (["1", "1e999"], 3, "infinite"),
        (["01/01/2020", "03/04/2020"], 3, "--date-format"),
        (["13/01/2020", "01/13/2020"], 2, "--date-format"),
        (["13/01/50", "14/01/51"], 2, "--date-format"),
        (["2020-01-01", "2020-01-02", "2021-02-29"], 4, "--date-format"),
    ],
)
def test_what_is_unclear_is_never_guessed(refusal, cells, line, flag):
    message = refusal(column(*cells))
    assert "'x'" in message and f" {line}" in message and flag in message
    assert cells[line - 2] not in message


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["950", "1.234"], {"decimal": ","}, [950, 1234]),
        (["950", "1.234"], {"decimal": "."}, [950, 1.234]),
        (["950", "1,234"], {"thousands": ","}, [950, 1234]),
        (["1.5", "-999.0", "refused"], {"missing": ["-999", "refused"]}, [1.5, None, None]),
        (["1", "inf"], {"missing": "inf"}, [1, None]),
        (["a", "NA"], {"missing": "NA"}, ["a", None]),
        (["a", "?"], {"missing": ""}, ["a", "?"]),
        (["03/04/2020"], {"date_format": "%d/%m/%Y"}, ["2020-04-03"]),
        (["03/04/2020 10:00"], {"date_format": "MM/DD/YYYY"}, ["2020-03-04 10:00:00"]),
        (["20200403"], {"date_format": "%Y%m%d"}, ["2020-04-03"]),
        (["10", "twelve"], {"categorical": " X"}, ["10", "twelve"]),
        (["1.0", "2", "2,0"], {"categorical": "x"}, ["1", "2", "2,0"]),
        (["1.1", "1.10"], {"categorical": "x"}, ["1.1", "1.10"]),
        (["1,50", "2,0"], {"categorical": "x"}, ["1.5", "2"]),
    ],
)
def test_flags_settle_it(read, cells, options, expected):
    assert read(column(*cells), **options)["x"] == expected


def test_other_columns_settle_a_doubtful_mark(read):
    assert read("a;b\n1.200;0,5\n950;1,5\n")["a"] == [1200, 950]
    assert read("a;b\n1.200;0.5\n950;1.5\n")["a"] == [1.2, 950]
    assert read("a,b\n1.200,1\n950,2\n")["a"] == [1.2, 950]


def test_na_among_words_follows_the_columns_of_numbers(read, caplog):
    table = read("age,job,region\n30,cook,EU\nNA,NA,NA\n41,nurse,APAC\n")
    assert table["job"] == ["cook", None, "nurse"] and table["region"] == ["EU", "NA", "APAC"]
    assert "'job'" in caplog.text and "'region'" in caplog.text


def test_stripped_zeros_are_not_silent(read, caplog):
    read(column(*["00040", "00120"] * 5))
    assert "leading zeros" in caplog.text


def test_amounts_with_units_are_not_silently_categories(read, caplog):
    read(column(*(f"{weight} kg" for weight in range(50, 90))))
    assert "units" in caplog.text


@pytest.mark.parametrize(
    ("cells", "warning"),
    [
        ([f"{year}-03" for year in range(1990, 2020)], "--date-format"),
        ([f"Mon Jan 01 10:15:30 {year}" for year in range(1990, 2020)], "--date-format"),
        ([f"R$ {amount},50" for amount in range(30)], "units"),
        (["008.45", "401.9"], "leading zeros"),
        (["2020-01-31", "9999-01-01"], "year 9999 (line 3)"),
        ([*range(30), sum(range(30))], "(line 32) is the sum"),
    ],
)
def test_a_reading_that_may_be_wrong_warns(read, caplog, cells, warning):
    read(column(*cells))
    assert warning in caplog.text


@pytest.mark.parametrize("word", ["Gesamtergebnis", "Total général", "TOTAL (n=2)", "合計"])
def test_totals_in_other_languages_are_no_person(read, word):
    assert read(f"id,x\na,1\nb,2\n{word},3\n")["x"] == [1, 2]


def test_a_round_id_in_scientific_notation_is_refused(refusal):
    assert "line 3" in refusal("id,x\n99999,1\n1e+05,2\n", id="id")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["t", "f", "\\N"], ["true", "false", None]),
        (["T", "F", "TRUE"], ["true", "false", "true"]),
        (["F", "F"],) * 2,
        (["F", "M", "T"],) * 2,
    ],
)
def test_t_and_f_are_true_and_false(read, cells, expected):
    assert read(column(*cells))["x"] == expected
