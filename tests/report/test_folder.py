import io
import json
import random

import numpy as np
import pytest
from pydantic import ValidationError
from rich.console import Console

from ppdm.common.basics.errors import InputError
from ppdm.common.model.metrics import (
    AuditMetrics,
    FeatureScore,
    JointPatterns,
    JointRisk,
    ModelMetrics,
    Report,
    Risk,
)
from ppdm.common.model.results import Results
from ppdm.common.model.tree import Tree
from ppdm.report.folder import write_results
from ppdm.report.notes import notes_for
from ppdm.report.page_contents import study_page
from ppdm.report.rulebook import rulebooks_of
from ppdm.terminal.summary import show_results
from tests.report import samples
from tests.report.samples import Page, grown_tree, model, party, results, scores, tree


def page_of(found, reader=None, own=None):
    return Page(study_page(found, rulebooks_of(found), reader, own))


def names_in(folder):
    return {file.name for file in folder.iterdir()}


def test_the_folder_holds_what_was_found(tmp_path):
    found, out = results(), tmp_path / "new" / "out"
    write_results(out, found)
    assert names_in(out) == {
        *("report.json", "report.html", "rules.txt", "model-cart.json", "timings.json")
    }
    assert Report.from_json((out / "report.json").read_bytes(), "It") == found.report
    assert Tree.from_json((out / "model-cart.json").read_bytes(), "It") == tree()
    assert json.loads((out / "timings.json").read_text())["cart"]["seconds"] == 0.5
    rules = (out / "rules.txt").read_text("utf-8")
    assert rules.count("hospital.age") == 3
    assert "Columns of insurer show as percentiles" in rules


def test_only_models_that_the_old_report_names_are_removed(tmp_path):
    both = {"cart": model(), "c45": model()}
    write_results(tmp_path, results({"cart": tree(), "c45": tree()}, models=both))
    (tmp_path / "model-mine.json").write_text("{}")
    write_results(tmp_path, results())
    models = {name for name in names_in(tmp_path) if name.startswith("model-")}
    assert models == {"model-cart.json", "model-mine.json"}


@pytest.mark.parametrize(
    "old", [b"", b"\xff", b"[]", b'{"models": 3}', b'{"models": {"x/../../kept": {}}}']
)
def test_a_foreign_report_removes_nothing(old, tmp_path):
    out = tmp_path / "out"
    (out / "model-x").mkdir(parents=True)
    (out / "report.json").write_bytes(old)
    (tmp_path / "kept.json").write_text("{}")
    write_results(out, results())
    assert names_in(tmp_path) == {"out", "kept.json"}


def test_a_models_name_cannot_lead_out_of_the_folder(tmp_path, caplog):
    (tmp_path / "out" / "model-x").mkdir(parents=True)
    write_results(tmp_path / "out", results({"x/../../escaped": tree()}))
    assert names_in(tmp_path) == {"out"}
    assert "A tree was left out" in caplog.text


def test_a_file_in_the_folders_place_is_bad_input(tmp_path):
    (tmp_path / "out").write_text("")
    with pytest.raises(InputError, match="it is a file"):
        write_results(tmp_path / "out", results())


def test_odd_names_stay_text(tmp_path):
    write_results(tmp_path, samples.odd_results(), reader=samples.ODD)
    for file in tmp_path.iterdir():
        assert not {"\x1b", "\u202e"} & set(file.read_text("utf-8")), file.name
    html = (tmp_path / "report.html").read_text("utf-8")
    assert "<b>x" not in html
    assert "<b>x</b> [red]y =1+1" in Page(html).text
    lines = (tmp_path / "rules.txt").read_text("utf-8").splitlines()
    assert sum("hospital.<b>x</b> [red]y =1+1" in line for line in lines) == 3


def test_the_page_loads_and_runs_nothing():
    page = page_of(results(), "hospital", samples.preview())
    assert not {"script", "img", "iframe", "object", "form"} & set(page.tags)
    targets = {value for name, value in page.attributes if name in ("href", "src")}
    anchors = {f"#{value}" for name, value in page.attributes if name == "id"}
    assert targets - anchors == {"data:,"}
    assert any(str(value).startswith("default-src 'none'") for _, value in page.attributes)


def test_each_note_shows_once_whether_or_not_the_server_sent_it():
    notes = notes_for(samples.report())
    for sent in ((), notes):
        text = page_of(results(notes=sent)).text
        assert [text.count(note) for note in notes] == [1, 1, 1]


def test_only_a_party_sees_its_own_columns():
    assert "Your columns" not in page_of(results()).text
    assert "Your columns" in page_of(results(), "hospital", samples.preview()).text


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (
            {"audit": AuditMetrics(reason="insurer declined"), "patterns": JointPatterns()},
            "n/a no audit",
        ),
        ({"patterns": JointPatterns(original_patterns=0)}, "n/a the original has no patterns"),
        (
            {"patterns": JointPatterns(original_patterns=5, sensitive_patterns=0)},
            "n/a no pattern touches a sensitive column",
        ),
        (
            {"parties": {"a": party(risk=Risk(linkage=0.1, interval=None))}},
            "n/a no numeric column has more than 10",
        ),
        ({"trees": {}, "models": {"svm": model(reason="It has no rules")}}, "It has no rules."),
        ({"trees": {"cart": grown_tree(1)}}, "It uses no column"),
        ({"audit": AuditMetrics(rows=1000, columns=2)}, "cover 2 of its 4 columns"),
        (
            {"models": {"cart": ModelMetrics()}, "classes": (), "settings": {"model_from": "old"}},
            "The models of the study 'old'",
        ),
    ],
)
def test_what_is_absent_is_explained(changes, expected):
    assert expected in page_of(results(**changes)).text


def test_the_largest_study_gives_a_page_of_bounded_size(tmp_path):
    classes = tuple(f"class {i}" for i in range(100))
    scored = model(np.eye(100, dtype=int) * 50 + np.eye(100, k=1, dtype=int), classes)
    found = results(
        {"cart": grown_tree(2000, classes=classes), "c45": grown_tree(501, chain=True)},
        classes=classes,
        models={"cart": scored, "c45": scored},
        parties={f"p{i}": party() for i in range(20)},
        features=tuple(
            FeatureScore(party=f"p{i % 20}", column=f"c{i}", score=1 / (i + 1), selected=i < 9)
            for i in range(2000)
        ),
    )
    write_results(tmp_path, found)
    assert (tmp_path / "report.html").stat().st_size < 2_000_000
    assert "Its commonest mistakes" in (tmp_path / "report.html").read_text("utf-8")
    assert len((tmp_path / "rules.txt").read_text("utf-8").splitlines()) > 2501


def slots(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def test_no_figures_that_a_server_can_send_give_a_traceback():
    joint = JointRisk(linkage=0.5, interval=0.1)
    honest = results(baseline={"cart": scores()}, joint_risk=joint).model_dump_json()
    rng = random.Random(1)
    for _ in range(150):
        document = json.loads(honest)
        for holder, key in rng.sample(list(slots(document)), 40):
            kept = holder[key]
            holder[key] = rng.choice([None, 0, 1, -1, 1e308, 10**400, 5e-324, "", [], {}, [[1]]])
            try:
                Results.model_validate_json(json.dumps(document))
            except ValidationError:
                holder[key] = kept
        found = Results.model_validate_json(json.dumps(document))
        terminal = io.StringIO()
        show_results(found, Console(file=terminal), reader="hospital")
        assert "not differential privacy" in terminal.getvalue()
        assert "not differential privacy" in study_page(found, rulebooks_of(found), None, None)


def test_the_manual_names_every_key_of_the_files(pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "report.md").read_text("utf-8")
    keys = set(samples.preview().to_dict()) | set(samples.preview().to_dict()["columns"][0])
    schema = Results.model_json_schema()
    for unwritten in (
        "OutcomeRates",
        "OthersPoints",
        "LinearModel",
        "ppdm__common__model__linear__Term",
        "Slope",
    ):
        del schema["$defs"][unwritten]  # No JSON file holds them.
    for part in schema["$defs"].values():
        keys |= set(part.get("properties", ()))
    assert {key for key in keys if f"`{key}`" not in manual and f'"{key}"' not in manual} == set()
