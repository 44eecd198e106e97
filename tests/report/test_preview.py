import json

import numpy as np
import pyarrow as pa
import pytest

from ppdm.common.data.disguise import RARE, CategoryDisguise, Disguise, NumberDisguise
from ppdm.common.data.table import Categories, Numbers
from ppdm.report.folder import write_preview, write_results
from ppdm.report.preview import Preview
from tests.report.samples import ODD, Page, party, preview, results


def written(folder, shown):
    write_preview(folder, shown)
    html = (folder / "report.html").read_text("utf-8")
    return Page(html), json.loads((folder / "report.json").read_text())


def test_rows_show_before_as_sent_and_undisguised():
    before = {"age": Numbers(np.array([30.0, np.nan, 50, 70]))}
    after = {"age": Numbers(np.array([35.0, np.nan, 50, 60]))}
    shown = preview(
        before, after, disguise=Disguise(numbers={"age": NumberDisguise(low=20, span=100)})
    )
    (age,) = shown.columns
    assert age.cells.stages(shown.is_disguised) == {
        "yours": ("30", None, "50"),
        "sent": ("0.15", None, "0.3"),
        "undisguised": ("35", None, "50"),
    }
    assert (age.missing, age.change.changed) == (1, pytest.approx(2 / 3))


def test_a_disguise_alone_is_no_change():
    columns = {
        "pay": Numbers(np.random.default_rng(0).normal(3e4, 1e4, 100)),
        "town": Categories.of(["Ayr", "Ely"] * 50),
    }
    disguise = Disguise(
        numbers={"pay": NumberDisguise(low=0.1, span=7e4 / 3, factor=1.7)},
        categories={"town": CategoryDisguise(codes={"Ayr": "z", "Ely": "a"})},
    )
    for column in preview(columns, disguise=disguise).columns:
        assert column.change.changed == 0
        assert column.change.shape.before == column.change.shape.after


def test_a_summary_names_no_rare_category_and_shows_the_pool():
    towns = {"town": Categories.of(["Ayr"] * 14 + [f"Hamlet{i}" for i in range(6)])}
    disguise = Disguise(categories={"town": CategoryDisguise(codes={"Ayr": "a"}, pooled="b")})
    shape = preview(towns, disguise=disguise).columns[0].change.shape
    assert shape.labels == ("Ayr", RARE, "(all others)")
    assert (shape.before, shape.after) == ((0.7, 0, 0.3), (0.7, 0.3, 0))


@pytest.mark.parametrize(
    "column",
    [
        Numbers(np.full(5, np.nan)),
        Numbers(np.full(5, 7.0)),
        Numbers(np.array([1.0])),
        Numbers(np.array([-1.7e308, -1.7e308, 5e-324, 1.7e308, 1.7e308])),
        Numbers(np.array([-1e18, 0, 1e18, 1e18]), is_date=True),
        Numbers(np.array([])),
        Categories.of([None, None]),
        Categories.of(["x" * 30_000, ODD]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_any_column_can_be_shown_and_stored(column, tmp_path):
    shown = preview({ODD: column})
    page, _ = written(tmp_path, shown)
    assert "<b>x</b> [red]y" in page.text
    assert "\x1b" not in page.text
    assert Preview.from_json(shown.model_dump_json(), "The preview") == shown


def test_dates_show_as_dates():
    (day,) = preview({"day": Numbers(np.array([0.0, 19_000.4, 365]), is_date=True)}).columns
    assert day.cells.before == ("1970-01-01", "2022-01-08", "1971-01-01")


def test_a_large_table_is_sampled_evenly_and_its_gaps_counted_in_full():
    values = np.arange(200_000.0)
    values[::10] = np.nan
    shown = preview({"x": Numbers(values)})
    assert (shown.rows, shown.rows_summed, shown.columns[0].missing) == (200_000, 20_000, 20_000)
    assert shown.columns[0].change.shape.before == pytest.approx([0.05] * 20, abs=0.015)


def test_ids_are_nowhere_and_cells_only_on_the_previews_page(tmp_path):
    shown = preview(
        {"code": Categories.of(["PLANTED", *["common"] * 9])},
        id_name="nhs",
        ids=pa.array([f"SECRET{i}" for i in range(10)], pa.large_string()),
        all_columns=("nhs", "surname", "code"),
    )
    page, document = written(tmp_path / "preview", shown)
    assert "SECRET" not in shown.model_dump_json()
    assert "PLANTED" in page.text
    assert "PLANTED" not in json.dumps(document)
    assert document["withheld"] == ["surname"]
    write_results(tmp_path / "study", results(), reader="hospital", own=shown)
    assert not any(b"PLANTED" in file.read_bytes() for file in (tmp_path / "study").iterdir())


def test_a_previews_party_figures_have_a_studys_keys(tmp_path):
    _, document = written(tmp_path, preview())
    (metrics,) = document["parties"].values()
    assert metrics == results().report.to_dict()["parties"]["hospital"]
    assert sorted(file.name for file in tmp_path.iterdir()) == ["report.html", "report.json"]


def test_a_limit_with_nothing_to_act_on_says_so():
    assert "nothing to act on" not in " ".join(preview().notes)
    unmarked = " ".join(preview(limit=0.1, metrics=party(max_disclosure=0.3)).notes)
    for flag in ("--max-hiding-failure", "--max-disclosure"):
        assert f"{flag} has nothing to act on: no column is marked sensitive" in unmarked
    no_pattern = party(sensitive_patterns=0, hiding_failure=None)
    notes = " ".join(preview(limit=0.1, metrics=no_pattern, sensitive=("town",)).notes)
    assert "--max-hiding-failure has nothing to act on: no pattern touches" in notes


def test_unmarked_columns_whose_rare_values_arrive_nearly_true_are_named(tmp_path):
    rng, rows = np.random.default_rng(0), 30_000
    rare = np.arange(rows) >= rows - 12
    before = {
        "flag": Numbers(rare * 1.0),
        "claim": Numbers(np.where(rng.random(rows) < 0.03, rng.lognormal(5, 1, rows), 0)),
        "viral load": Numbers(np.where(rare, rng.random(rows), np.nan)),
        "ward": Categories.of(np.where(rare, "isolation", "general")),
        "shuffled": Numbers(rare * 1.0),
        "marked": Numbers(rare * 1.0),
        "age": Numbers(rng.integers(20, 90, rows) * 1.0),
    }
    after = before | {
        "flag": Numbers(rare + rng.normal(0, 0.1, rows)),
        "shuffled": Numbers(rng.permutation(rare) * 1.0),
    }
    shown = preview(before, after, sensitive=("marked",))
    assert set(shown.nearly_true) == {"flag", "claim", "viral load", "ward"}
    write_preview(tmp_path, shown)
    text = Page((tmp_path / "report.html").read_text()).text
    assert "Rare values arrive nearly true in 'flag' (100%)" in text
    assert "isolation" not in (tmp_path / "report.json").read_text()


def test_the_standing_notes_are_said_once(tmp_path):
    page, _ = written(tmp_path, preview(sensitive=("age",)))
    assert page.text.count("not differential privacy") == 1
    assert page.text.count("higher than any party's") == 1
    assert "add up to 1" not in page.text


def test_a_sensitive_label_is_said_to_leave_unprotected():
    label = Categories.of(["ill", "well"] * 100)
    shown = preview(label_name="outcome", label=label, sensitive=("outcome",))
    assert "leaves as it is, though it is marked sensitive" in dict(shown.terms)["Label"]
