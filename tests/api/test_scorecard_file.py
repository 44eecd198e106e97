"""model-scorecard.json in `predict`, `load_model` and the SQL export."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import ppdm
from ppdm.api.prediction import predict_file
from ppdm.api.sql_export import export_sql
from ppdm.common.basics.errors import InputError
from ppdm.common.model.bands import Bands, just_above
from ppdm.common.model.options import ReaderOptions
from ppdm.common.model.queries import Term
from ppdm.common.model.scorecard import Card, Scorecard
from ppdm.mining.from_counts.scorecard.drafts import by_party, whole_part

WARDS = ["north", "o'brien", "'); DROP TABLE x; --"]
COLUMNS = [
    Bands(
        party="a", column="dose", kind="number", named=4, cuts=[just_above(0), 0.3, just_above(1.1)]
    ),
    Bands(party="a", column="stage", kind="number", named=3, values=[1, 2, 3]),
    Bands.listed("b", "ward", "category", WARDS),
    Bands.listed("b", "seen", "date", ["2020-01-05", "2020-01-11"]),
]


def people(rows=300):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "dose": random.integers(0, 14, rows) / 10,
            "stage": random.integers(1, 5, rows),
            "ward": random.choice([*WARDS, "unseen"], rows),
            "seen": pd.date_range("2020-01-01", periods=15).strftime("%F")[
                random.integers(0, 15, rows)
            ],
        }
    )
    return frame.mask(random.random(frame.shape) < 0.1).assign(id=range(rows))


def scorecard(classes, outcomes, columns=COLUMNS):
    random, cards = np.random.default_rng(0), []
    for outcome in outcomes:
        terms = [
            Term(columns=[b], points=random.integers(-5, 6, b.width).tolist()) for b in columns
        ]
        parts = [whole_part(own) for own in by_party(terms).values()]
        totals = np.arange(sum(p.low for p in parts), sum(p.high for p in parts) + 1)
        cards.append(Card(outcome=outcome, parts=parts, risks=expit(totals / 10).tolist()))
    return Scorecard(label="y", holder="a", classes=classes, cards=cards)


MODELS = {
    "the first is the event": scorecard(["it's", "no"], ["it's"]),
    "the second is": scorecard(["no", "yes"], ["yes"]),
    "three classes": scorecard(["a", "b", "c"], ["a", "b", "c"]),
    "no column": scorecard(["no", "yes"], ["yes"], []),
}


@pytest.fixture(scope="module", params=MODELS)
def case(request, tmp_path_factory):
    """The model's file, and what `ppdm predict` gives."""
    folder = tmp_path_factory.mktemp("scorecard")
    (model := folder / "model.json").write_text(MODELS[request.param].model_dump_json())
    people().to_csv(folder / "people.csv", index=False)
    predict_file(model, folder / "people.csv", folder / "out.csv", reader=ReaderOptions())
    return model, pd.read_csv(folder / "out.csv")


def assert_agrees(database, dialect, model, predicted):
    export_sql(model, "people", model.with_name("query.sql"), dialect, "id")
    rows = sorted(database.execute(model.with_name("query.sql").read_text()).fetchall())
    assert [row[1] for row in rows] == predicted.scorecard.tolist()
    best = predicted.filter(like="P(").max(axis=1)
    np.testing.assert_allclose([row[2] for row in rows], best, atol=1.1e-6)


def test_sqlite_agrees_with_predict(case):
    with closing(sqlite3.connect(":memory:")) as database:
        people().to_sql("people", database)
        assert_agrees(database, "sqlite", *case)


def test_postgresql_agrees_with_predict(case, postgres):
    with postgres.connect() as database, database.cursor() as cursor:
        cursor.execute("SET jit = off")
        cursor.execute(
            "CREATE TEMPORARY TABLE people (dose real, stage real, ward text, seen date, id int)"
        )
        with cursor.copy("COPY people FROM STDIN (FORMAT csv)") as copy:
            copy.write(people().to_csv(index=False, header=False))
        assert_agrees(cursor, "postgresql", *case)


def test_a_loaded_model_agrees_with_predict(case):
    model, frame = ppdm.load_model(case[0]), people().astype({"seen": "datetime64[us]"})
    assert model.predict(frame).tolist() == case[1].scorecard.tolist()
    np.testing.assert_allclose(model.predict_proba(frame), case[1].filter(like="P("), atol=1e-6)


def test_a_persons_risk_is_that_of_their_points_added_by_hand(tmp_path):
    saved = MODELS["the second is"]
    (tmp_path / "model.json").write_text(saved.model_dump_json())
    points = {(bands.column, band): points for _, bands, band, points in saved.rows()}
    own = [("dose", "0.3 to 1.1"), ("stage", "(other)"), ("ward", "north"), ("seen", "(missing)")]
    person = pd.DataFrame({"dose": [1.1], "stage": [9], "ward": ["north"], "seen": [None]})
    risk = ppdm.load_model(tmp_path / "model.json").predict_proba(person)[0, 1]
    assert risk == pytest.approx(expit(sum(points[each] for each in own) / 10))


def test_hidden_units_and_edited_points_are_refused(tmp_path):
    hidden = scorecard(["no", "yes"], ["yes"], [bands.hidden() for bands in COLUMNS])
    (path := tmp_path / "model.json").write_text(hidden.model_dump_json())
    with pytest.raises(InputError, match="share-units"):
        ppdm.load_model(path)
    edited = MODELS["the second is"].model_dump(mode="json")
    edited["cards"][0]["parts"][0]["terms"][0]["points"][0] = 500
    path.write_text(json.dumps(edited))
    with pytest.raises(InputError, match="not valid"):
        ppdm.load_model(path)
