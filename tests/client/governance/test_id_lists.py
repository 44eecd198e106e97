"""An opt-out list leaves its people out, or nothing leaves."""

import re

import pandas as pd
import pyarrow as pa
import pytest

from ppdm.client.governance.exclusion import admitted, excluded
from ppdm.client.governance.policy import Policy
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Table

LONG = ["485777345612", "485985484467", "485960222429"]
SHORT = ["17", "3", "170", "2024"]
CODES = ["P-0017", "Q-0017", "P-0170"]


@pytest.fixture
def left_out(tmp_path):
    def run(text, ids, encoding="utf-8"):
        (tmp_path / "out.txt").write_bytes(text.encode(encoding))
        policy = Policy(exclude_ids=(str(tmp_path / "out.txt"),))
        ids = pd.Series(ids)
        out = excluded(policy, tmp_path, pa.array(ids, pa.large_string()), "exact")
        # Each upload checks the list again, against the people who stayed.
        assert not excluded(policy, tmp_path, pa.array(ids[~out], pa.large_string()), "exact").any()
        return ids[out].tolist()

    return run


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("NHS number\n485777345612\n", LONG),
        ("485 777 345 612\r999 999 999 999", LONG),
        ("'485777345612", LONG),
        ('="485777345612"', LONG),
        ("485777\u200b345612", LONG),
        ("485_777_345_612", LONG),
        ("\uff11\uff17", SHORT),
        ("id\n0017.0\n", SHORT),
        ("* 17\u202899", SHORT),
        ("p17", CODES),
        ("P 017;;", CODES),
        ("17", ["P-0017", "P-0170"]),
        ("AB 12 34 56 C", ["ab123456c", "ab123457c"]),
        ("1/23", ["1-23", "1-24"]),
        ("12-3", ["12-3", "12", "12-4"]),
        ("123456789012345000", ["123456789012345678", "123456789012347678"]),
        ("123456789012346000", ["123456789012345678", "123456789012347678"]),
        ("123456789012345678", ["123456789012345678", "123456789012345679"]),
        ("12e345", ["12e345", "12e346"]),
        ('="17 High Street"', ["17 High Street", "17"]),
    ],
)
def test_the_person_is_left_out_and_nobody_else(left_out, text, ids):
    assert left_out(text, ids) == ids[:1]


@pytest.mark.parametrize(
    ("line", "ids"),
    [
        *((line, LONG) for line in ("4.85777E+11", "4,85777E+11", '"4.86e11"', "485777000000")),
        *((line, LONG) for line in ("########", "#VALUE!", "485777345612 phoned 3 May")),
        *((line, LONG) for line in ("485777345612 485985484467", "NHS485777345612")),
        ("485 777 345 612 3/5/24", LONG),
        *((f"17{rest}", SHORT) for rest in (" ok", "|99", "-phoned", "(x)", ",x", "\t99", " 99")),
        *((line, SHORT) for line in ("Mrs Li: 17", "1. 17", "2.024", "17-Jan")),
        *((line, CODES) for line in ("P-0017 x", "p17/Q-0099", "P-0017-phoned")),
    ],
)
def test_a_line_in_doubt_is_refused_by_its_number(left_out, tmp_path, line, ids):
    with pytest.raises(PrivacyRefusal, match="Line 3 of") as refusal:
        left_out(f"id\n\n{line}\n", ids)
    assert not re.search("17|485", str(refusal.value).replace(str(tmp_path), ""))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-32", "cp1252"])
def test_a_list_in_a_usual_encoding_is_read(left_out, encoding):
    assert left_out("ZOË-1\r\nZOË-3\r\n", ["Zoë-1", "Zoë-2", "Zoe-1"], encoding) == ["Zoë-1"]


@pytest.mark.parametrize(("person", "encoding"), [("Ж-12", "cp1251"), ("Zoë-12", "mac-roman")])
def test_a_list_in_another_encoding_is_refused(left_out, person, encoding):
    with pytest.raises(PrivacyRefusal, match="UTF-8"):
        left_out(f"{person}\n", [person, "A-1"], encoding)


@pytest.mark.parametrize("text", ["", "\ufeff\r\n \r\n", "patient_id\n"])
def test_a_list_of_nobody_must_say_so(left_out, text):
    with pytest.raises(PrivacyRefusal, match="write none"):
        left_out(text, SHORT)
    assert left_out("None\n", SHORT) == []


def test_a_table_without_ids_is_refused(tmp_path):
    (tmp_path / "out.txt").write_text("17")
    with pytest.raises(PrivacyRefusal, match="--id"):
        admitted(Policy(exclude_ids=(str(tmp_path / "out.txt"),)), tmp_path, Dataset(Table({}, 3)))
