"""The record says what left, holds nothing about a person, and prints on two pages."""

import json
import re
import shutil
import subprocess

import pandas as pd
import pytest

from ppdm.client.governance.log import Ledger
from ppdm.client.governance.record_page import write_record
from ppdm.client.governance.study_record import StudyRecord
from ppdm.client.governance.trust import fingerprint, own_key
from tests.support.federation import Federation
from tests.support.people import population, split

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
POLICY = """max_risk = 0.15
never_release = ["name"]
sensitive = ["ward"]
retention_days = 90
"""


@pytest.fixture(scope="module")
def joint(tmp_path_factory):
    tables = split(population())
    del tables["pharmacy"]
    tables["hospital"] = tables["hospital"].assign(name="Ann Onym", shoe=1.0, noise=range(390))
    tables["hospital"]["noise"] %= 7
    with Federation(tmp_path_factory.mktemp("record")) as federation:
        federation.start().join(*tables)
        (federation.homes["hospital"].path / "policy.toml").write_text(POLICY)
        purpose = "Who is <b>readmitted</b>"
        federation.open(tables=tables, max_joint_risk=0.09, purpose=purpose, classifiers=("cart",))
        federation.run(each={"hospital": {"drop": ("shoe",)}})
    return federation


def read(out, name):
    return json.loads((out / name).read_text())


def test_it_agrees_with_what_left_in_a_joint_study(joint):
    out = joint.out("hospital")
    record, report = read(out, "record.json"), read(out, "report.json")
    columns, own = record["columns"], report["parties"]["hospital"]
    left = list(pd.read_parquet(out / "released.parquet"))
    assert ["id", *columns["released"], columns["label"]] == left
    assert {*left, *columns["stayed"]} == {"id", "age", "ward", "outcome", "name", "shoe", "noise"}
    reasons = [columns["stayed"][name] for name in ("name", "shoe", "noise")]
    assert reasons == ["never_release", "left out by the party", "not chosen"]
    assert columns["sensitive"] == ["ward"]
    assert record["joint_risk"] == {"bound": report["joint_risk"]["bound"], "max_risk": 0.09}
    assert {m["name"]: (m["value"], m["limit"]) for m in record["measures"]} == {
        "linkage": (own["risk"]["linkage"], 0.15),
        "interval": (own["risk"]["interval"], 0.15),
        "disclosure": (own["risk"]["disclosure"], 0.5),
    }
    assert record["counts"]["exact_counts"] == report["audit"]["exact_counts"] > 0
    assert [approval["what"] for approval in record["approvals"]] == ["terms", "release"]
    assert record["policy"]["retention_days"] == record["retention"]["days"] == 90
    keys = {party: fingerprint(own_key(home)) for party, home in joint.homes.items()}
    assert (
        record["fingerprints"] == read(joint.out("insurer"), "record.json")["fingerprints"] == keys
    )
    assert keys["insurer"] in (out / "record.html").read_text()
    assert record["log_sha256"] == Ledger(joint.homes["hospital"].path).read().sha256


def test_it_holds_nothing_about_a_person_and_text_stays_text(joint):
    page, document = ((joint.out("hospital") / f"record.{k}").read_text() for k in ("html", "json"))
    assert not re.search("person-0|Ann Onym|north|south", page + document)
    assert "Who is &lt;b&gt;readmitted" in page
    assert all(word in page for word in ("Singling out", "Linkability", "Inference", "05/2014"))


def test_a_failed_study_has_a_record_too(clinic):
    clinic.open(), clinic.federation.advance_to("releasing")
    clinic.federation.studies.cancel("study")
    assert clinic.submit() == 5
    record = read(clinic.out, "record.json")
    assert (record["outcome"], record["release"], len(record["sent"])) == ("cancelled", None, 1)
    assert record["retention"]["table_deleted"]
    assert "No row left" in (clinic.out / "record.html").read_text()


def test_it_names_the_fields_that_people_were_matched_on(clinic):
    fields = {name: [f"{name}{i}x{i}" for i in range(200)] for name in ("a", "b", "c")}
    table = population(200)[["id", "age", "outcome"]].assign(**fields)
    clinic.federation.open(tables={"hospital": table}, match_on=tuple(fields))
    clinic.federation.advance_to("releasing"), clinic.federation.studies.cancel("study")
    assert clinic.submit() == 5
    page = (clinic.out / "record.html").read_text()
    assert "matched on (a, b, c) left only as keyed hashes" in page and "Their IDs" not in page


@pytest.mark.skipif(CHROMIUM is None, reason="chromium is not installed")
def test_a_crowded_record_prints_on_two_pages(joint, tmp_path):
    record = read(joint.out("hospital"), "record.json")
    names = [f"A rather long name of column {number}" for number in range(900)]
    reasons = ("never_release", "left out by the party", "not chosen")
    record |= {
        "purpose": "A purpose that goes on. " * 41,
        "parties": [f"party{number}" for number in range(100)],
        "policy": record["policy"] | {"never_release": names, "sensitive": names},
        "fingerprints": {f"party{n}": record["fingerprints"]["insurer"] for n in range(100)},
        "sent": record["sent"] * 5,
    }
    record["columns"] |= {"released": names, "sensitive": names, "counted": names}
    record["columns"]["stayed"] = {name: reasons[i % 3] for i, name in enumerate(names)}
    record["release"] |= {"earlier_releases": 2, "reused_from": ["an earlier study"]}
    record["release"]["settings"]["column_strengths"] = dict.fromkeys(names, 1.5)
    write_record(tmp_path, StudyRecord.model_validate(record))
    flags = ["--headless", "--no-sandbox", f"--user-data-dir={tmp_path / 'profile'}"]
    printing = [f"--print-to-pdf={tmp_path / 'record.pdf'}", tmp_path / "record.html"]
    subprocess.run([CHROMIUM, *flags, *printing], check=True, capture_output=True, timeout=240)
    assert len(re.findall(rb"/Type\s*/Page\b", (tmp_path / "record.pdf").read_bytes())) == 2
