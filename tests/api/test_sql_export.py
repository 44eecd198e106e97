"""The exported query and the loaded model, against `ppdm predict`, on real databases."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import ppdm
from ppdm.api.prediction import predict_file
from ppdm.api.sql_export import export_sql
from ppdm.common.basics.errors import InputError
from ppdm.common.model.options import ReaderOptions
from ppdm.common.model.tree import Feature, Node, Split, Tree

TABLE = 'people"; DROP TABLE x; --'
WARDS = ["north", "o'brien", "a\\b", "100%", ":x", 'say "no"', "'); DROP TABLE x; --", "Zoë", "7"]
SEEN = 18_262  # 1 January 2020.
FEATURES = (
    Feature(party="a", column="age", kind="number", units="real"),
    Feature(party="b", column="age", kind="number", units="real"),
    Feature(party="a", column='dose "mg"', kind="number", units="real"),
    Feature(party="b", column="seen", kind="date", units="real"),
    Feature(party="b", column="moment", kind="date", units="real"),
    Feature(
        party="a", column="select", kind="category", units="real", categories=[[w] for w in WARDS]
    ),
    Feature(
        party="b",
        column="owner's code",
        kind="category",
        units="real",
        categories=[["1"], ["2", "3"], [], ["4"]],
        pooled=2,
    ),
    Feature(
        party="a", column="ok", kind="category", units="real", categories=[["true"], ["false"]]
    ),
)
POSTGRES_TYPES = (
    *("integer", "double precision", "real", "date", "timestamp", "text", "integer", "boolean"),
    "integer",
)


def people(rows=1500):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "a.age": rng.integers(0, 20, rows),
            "b.age": rng.integers(0, 20, rows) * 0.1,
            'dose "mg"': rng.integers(0, 20, rows) / 10,
            "seen": pd.to_datetime(SEEN + rng.integers(0, 20, rows), unit="D"),
            "moment": pd.to_datetime(SEEN * 24 + 6 * rng.integers(0, 20, rows), unit="h"),
            "select": rng.choice([*WARDS, "unseen"], rows),
            "owner's code": rng.integers(1, 7, rows),
            "ok": rng.random(rows) < 0.5,
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.1).assign(row=range(rows))


def random_tree(seed, depth, chain=False):
    """Its thresholds are often values that people have."""
    rng, nodes, pending = np.random.default_rng(seed), [], [depth]
    for left in pending:
        split = None
        if left:
            place = int(rng.integers(len(FEATURES)))
            feature, step = FEATURES[place], int(rng.integers(40)) / 2
            width = int(rng.integers(2, 4)) if feature.kind == "category" else 2
            how = {"missing": int(rng.integers(width)), "other": int(rng.integers(width))}
            if feature.kind == "category":
                branch = rng.integers(-1, width, len(feature.categories))
                how["groups"] = [np.flatnonzero(branch == i).tolist() for i in range(width)]
            elif rng.random() < 0.1:
                how = {"on_gap": True, "missing": 1}
            else:
                how["threshold"] = (step, step * 0.1, step / 10, SEEN + step, SEEN + step / 4)[
                    place
                ]
            split = Split(feature=place, children=range(len(pending), len(pending) + width), **how)
            deep = int(rng.integers(width))
            pending += [
                left - 1 if i == deep or not chain else min(left - 1, 0) for i in range(width)
            ]
        nodes.append(Node(people=10, weights=rng.random(3).tolist(), split=split))
    return Tree(
        algorithm="cart",
        classes=("it's", "1", "<b>"),
        features=FEATURES,
        nodes=nodes,
        class_weights=(1, 5, 0.5),
    )


TREES = {
    "one leaf": random_tree(0, 0),
    "bushy": random_tree(1, 6),
    "another": random_tree(2, 5),
    "deep": random_tree(3, 60, chain=True),
}


@pytest.fixture(scope="module", params=TREES)
def case(request, tmp_path_factory):
    """The model's file, its query, and what `ppdm predict` gives."""
    folder = tmp_path_factory.mktemp("export")
    model, table, out = (folder / name for name in ("model.json", "people.parquet", "out.csv"))
    model.write_text(TREES[request.param].model_dump_json())
    people().to_parquet(table)
    predict_file(model, table, out, reader=ReaderOptions())
    export_sql(model, TABLE, folder / "query.sql")
    return model, (folder / "query.sql").read_text(), pd.read_csv(out, dtype={"cart": str})


def assert_agrees(cursor, predicted):
    found = pd.DataFrame(cursor.fetchall(), columns=[each[0] for each in cursor.description])
    found = found.iloc[found.row.astype(int).argsort()]
    assert list(found) == [*people(), "prediction", "probability"]
    assert found.prediction.tolist() == predicted.cart.tolist()
    own = [predicted.at[row, f"cart P({name})"] for row, name in enumerate(predicted.cart)]
    np.testing.assert_allclose(found.probability, own, rtol=0, atol=1e-12)


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


@pytest.mark.parametrize("as_text", [False, True])
def test_sqlite_agrees_with_predict(case, as_text):
    frame = people()
    if as_text:  # As the shell's .import leaves a CSV file.
        frame = frame.map(str).where(frame.notna(), "")
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql(TABLE, database, index=False)
        assert_agrees(database.execute(case[1]), case[2])


def test_postgresql_agrees_with_predict(case, postgres):
    frame = people()
    columns = ", ".join(
        f"{quoted(n)} {kind}" for n, kind in zip(frame, POSTGRES_TYPES, strict=True)
    )
    with postgres.connect() as database, database.cursor() as cursor:
        cursor.execute(f"CREATE TEMPORARY TABLE {quoted(TABLE)} ({columns})")
        with cursor.copy(f"COPY {quoted(TABLE)} FROM STDIN (FORMAT csv)") as copy:
            whole = frame.astype({"a.age": "Int64", "owner's code": "Int64"})
            copy.write(whole.to_csv(index=False, header=False))
        assert_agrees(cursor.execute(case[1]), case[2])


def test_a_loaded_model_agrees_with_predict(case):
    model, frame = ppdm.load_model(case[0]), people().iloc[:, ::-1]
    assert model.predict(frame).tolist() == case[2].cart.tolist()
    expected = case[2][[f"cart P({name})" for name in model.classes_]]
    np.testing.assert_allclose(model.predict_proba(frame), expected, atol=1e-6)
    assert model.predict(frame[:1]).tolist() == case[2].cart[:1].tolist()
    assert model.predict_proba(frame[:0]).shape == (0, 3)
    assert len(model.rules()) == len(Tree.model_validate_json(case[0].read_text()).leaves)
    assert "<b>" not in model._repr_html_()


def test_a_column_that_the_table_lacks_is_an_error_in_sqlite_too(tmp_path):
    (tmp_path / "model.json").write_text(TREES["bushy"].model_dump_json())
    export_sql(tmp_path / "model.json", "people", tmp_path / "query.sql")
    with closing(sqlite3.connect(":memory:")) as database:
        people().drop(columns="select").to_sql("people", database)
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            database.execute((tmp_path / "query.sql").read_text())


def test_a_model_with_hidden_units_is_refused_and_points_to_score(tmp_path):
    hidden = [f.replace(units="hidden") if f.kind == "category" else f for f in FEATURES]
    (tmp_path / "model.json").write_text(TREES["bushy"].replace(features=hidden).model_dump_json())
    with pytest.raises(InputError, match="ppdm-client score"):
        ppdm.load_model(tmp_path / "model.json")
    with pytest.raises(InputError, match="share-units"):
        export_sql(tmp_path / "model.json", "people", tmp_path / "query.sql")
    assert not (tmp_path / "query.sql").exists()
