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
ODD_SESSION = """SET DateStyle = 'German'; SET TIME ZONE 'Asia/Kathmandu'; SET jit = off;
    SET standard_conforming_strings = off"""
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


def people(rows=600):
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
    queries = {dialect: exported(model, dialect, TABLE) for dialect in ("sqlite", "postgresql")}
    return model, queries, pd.read_csv(out, dtype={"cart": str})


def exported(model, dialect, table="people", id_name=None):
    export_sql(model, table, model.with_name("query.sql"), dialect, id_name)
    return model.with_name("query.sql").read_text(encoding="utf-8")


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
        assert_agrees(database.execute(case[1]["sqlite"]), case[2])


def test_postgresql_agrees_with_predict(case, postgres):
    frame = people()
    columns = ", ".join(
        f"{quoted(n)} {kind}" for n, kind in zip(frame, POSTGRES_TYPES, strict=True)
    )
    with postgres.connect() as database, database.cursor() as cursor:
        cursor.execute(ODD_SESSION)
        cursor.execute(f"CREATE TEMPORARY TABLE {quoted(TABLE)} ({columns})")
        with cursor.copy(f"COPY {quoted(TABLE)} FROM STDIN (FORMAT csv)") as copy:
            whole = frame.astype({"a.age": "Int64", "owner's code": "Int64"})
            copy.write(whole.to_csv(index=False, header=False))
        assert_agrees(cursor.execute(case[1]["postgresql"]), case[2])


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


def ladder(feature, cuts=()):
    """A tree of one column, whose class is the category, or the number of cuts below the value."""
    feature = Feature(column="Order", units="real", **feature)
    names = [name for (name,) in feature.categories]
    classes = (*(names or map(str, range(len(cuts) + 1))), "other", "missing")

    def node(name="other", **split):
        weights = [float(each == name) for each in classes]
        return Node(people=1, weights=weights, split=Split(feature=0, **split) if split else None)

    if names:
        groups, width = [*([code] for code in range(len(names))), [], []], len(classes)
        how = {"groups": groups, "other": width - 2, "missing": width - 1}
        nodes = [node(children=range(1, width + 1), **how), *map(node, classes)]
    else:
        nodes = [node(children=(2, 1), on_gap=True, missing=1), node("missing")]
        for place, cut in enumerate(cuts):
            nodes += [node(children=(len(nodes) + 1, len(nodes) + 2), threshold=cut)]
            nodes += [node(str(place))]
        nodes.append(node(str(len(cuts))))
    return Tree(algorithm="cart", classes=classes, features=[feature], nodes=nodes)


def named(*names):
    return ladder({"kind": "category", "categories": [[n] for n in names], "other_categories": ()})


COST = ladder({"kind": "number", "scale": (0.5, 9000)}, (2, 5.3, 2000))
DAY = ladder({"kind": "date"}, (SEEN - 1, SEEN, SEEN + 1 / 3))
# For each tree: the cells of each class, those that cannot be read, and a clean cell.
MESSY = {
    "numbers": (
        COST,
        {
            "0": ["2", "-3", ".5", "2.", "+1"],
            "1": ["5.3", " 3 ", "3\xa0", "\u200b4"],
            "2": ["1e3", "5.31"],
            "3": ["2458"],
            "missing": [None, "", " ", "n/a", "NA", "#N/A", "NaN", ".", "null"],
        },
        ["2,458", "2 458", "$3", "12abc", "<5", "5%", "0x10", "inf", "1e999", "9" * 400, "-", "1e"],
    ),
    "dates": (
        DAY,
        {
            "0": ["2019-12-31", "1950-03-04", "2019-12-31T01:00:00+01:00"],
            "1": ["2020-01-01", " 2020-01-01 00:00:00.000", "2020-01-01T00:30:00+01:00"],
            "2": ["2020-01-01 08:00", "2020-01-01T00:00:01Z", "2019-12-31 23:00:00-02:00"],
            "3": ["2020-01-01 08:00:01", "2020-02-29", "9999-12-31"],
            "missing": [None, "", "n/a", "0000-00-00"],
        },
        ["45236", "20200101", "01/02/2020", "2021-02-29", "2020-13-01", "now", "2020-01-01 x"],
    ),
    "words": (
        named("Female", "Zoë", "a b", "None"),
        {
            "Female": ["Female", "Female\xa0", "\tFemale", "\ufeffFemale"],
            "Zoë": ["Zoë", "Zoe\u0308"],
            "a b": ["a\xa0b"],
            "None": ["None"],
            "other": ["Male"],
            "missing": [None, "", "n/a", "?", "NULL"],
        },
        ["F", "female", "FEMALE", "NA", '="Female"'],
    ),
    "codes": (
        named("2", "1.5", "1000", "007"),
        {"2": ["2", "2.0", "2.00"], "1.5": ["1.50"], "007": ["007"], "other": ["20", "7", "3.0"]},
        ["1,000", "+2", "2e0", "1,5", "None"],
    ),
    "truth": (
        named("true", "false"),
        {"true": ["true", "t", "TRUE", "1", "1.0", "Yes"], "false": ["f", "False", "0", "N"]},
        ["wahr", "2"],
    ),
}


@pytest.fixture(params=["sqlite", "postgresql"])
def scored(request, tmp_path):
    """The exported query's classes for one column's cells. Its text compares without case."""

    def run(tree, cells, kind="text"):
        (model := tmp_path / "model.json").write_text(tree.model_dump_json(), encoding="utf-8")
        if request.param == "sqlite":
            database, marks, collation = sqlite3.connect(":memory:"), "?, ?", "NOCASE"
        else:
            database, marks = request.getfixturevalue("postgres").connect(), "%s, %s"
            database.execute(ODD_SESSION)
            database.execute(
                f"CREATE COLLATION {(collation := 'pg_temp.blind')} "
                "(provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
            )
        kind += f" COLLATE {collation}" * (kind == "text")
        with closing(database):
            database.execute(f'CREATE TEMPORARY TABLE people (n integer, "Order" {kind})')
            database.cursor().executemany(f"INSERT INTO people VALUES ({marks})", enumerate(cells))
            rows = sorted(database.execute(exported(model, request.param, id_name="n")))
        assert all((name is None) == (probability is None) for _, name, probability in rows)
        return [name for _, name, _ in rows]

    return run


@pytest.mark.parametrize("kind", MESSY)
def test_a_messy_cell_gets_the_class_that_predict_gives_or_null(scored, tmp_path, kind):
    tree, by_class, unreadable = MESSY[kind]
    cells = [cell for each in by_class.values() for cell in each]
    expected = [name for name, each in by_class.items() for _ in each]
    assert scored(tree, cells + unreadable) == expected + [None] * len(unreadable)
    pd.DataFrame({"id": range(len(cells)), "Order": cells}).to_csv(tmp_path / "a.csv", index=False)
    files = (tmp_path / name for name in ("model.json", "a.csv", "out.csv"))
    predict_file(*files, reader=ReaderOptions())
    predicted = pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)
    assert predicted.cart.tolist() == expected


def test_cells_of_the_databases_own_types(scored):
    assert scored(COST, [5.3, 5.4, float("inf"), None], "real") == ["1", "2", None, "missing"]
    assert scored(named("2", "1.5"), [2, 1.5], "numeric(6, 2)") == ["2", "1.5"]
    assert scored(named("true", "false"), [True, False], "boolean") == ["true", "false"]
    assert scored(named("a", "b"), ["a"], "char(4)") == ["a"]
    assert scored(DAY, [45236], "integer") == [None]
    moments = ["2020-01-01 00:30+01:00", "2020-01-01 00:30Z", "1900-01-01 00:00Z"]
    assert scored(DAY, moments, "timestamptz") == ["1", "2", "0"]


def test_a_table_that_predict_refuses_gets_no_class(scored):
    assert scored(COST, [3, *range(10_000, 10_005)], "integer") == [None] * 6
    assert scored(COST, [3, 10_000, -999, -888], "integer") == ["1", "3", None, None]
    assert scored(named("Female", "Male"), ["1", "2"] * 4) == [None] * 8


def test_a_reader_of_some_columns_in_another_schema(postgres, tmp_path):
    (model := tmp_path / "model.json").write_text(COST.model_dump_json())
    with postgres.connect() as database:
        database.execute(
            """CREATE SCHEMA "Export"; CREATE ROLE exporter;
            CREATE TABLE "Export"."a.b" AS SELECT 7 AS "user", 3 AS "Order", 'x' AS secret;
            GRANT USAGE ON SCHEMA "Export" TO exporter;
            GRANT SELECT ("user", "Order") ON "Export"."a.b" TO exporter; SET ROLE exporter"""
        )
        query = exported(model, "postgresql", 'Export."a.b"', "user")
        assert database.execute(query).fetchall() == [(7, "1", 1.0)]
