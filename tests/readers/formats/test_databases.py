import os
import socket
import sqlite3
import tempfile
import uuid
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import ppdm
from ppdm.common.basics.errors import LoginRefused
from ppdm.common.basics.locations import locate
from ppdm.common.model.options import ReaderOptions
from ppdm.readers.formats.connections import PASSWORD_VARIABLE
from ppdm.readers.formats.databases import Database
from tests.support import commands
from tests.support.federation import Federation
from tests.support.people import population, split


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr("ppdm.readers.formats.databases.BATCH_CELLS", 7)


@pytest.fixture
def clinic(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "a #1?.db")) as database:
        database.executescript(
            """CREATE TABLE "my ""people" (id INTEGER, zip TEXT, born DATE, "kg %" REAL);
            INSERT INTO "my ""people" VALUES (9007199254740993, '90210', NULL, NULL),
                (2, '10001', '', NULL), (3, NULL, '1950-03-04', ''), (4, '250.0', NULL, 70.125);
            CREATE TABLE visits (id, cost); INSERT INTO visits VALUES (2, 5), (2, 6), (3, 1);"""
        )
    return path


def test_a_sqlite_file(clinic, read):
    assert read(clinic, id="id", table='My "People') == {
        "id": ["9007199254740993", "2", "3", "4"],
        "zip": ["90210", "10001", None, "250.0"],
        "born": [None, None, "1950-03-04", None],
        "kg %": [None, None, None, 70.125],
    }
    query = "SELECT * FROM visits WHERE ':a' NOT LIKE '%b' ORDER BY cost; "
    summed = {"id": ["3", "2"], "cost_sum": [1, 11]}
    assert read(clinic, query=query, per_person={"cost": "sum"}) == summed
    moved = clinic.rename(clinic.with_name("b.db"))
    assert len(ppdm.read_table(f"sqlite:///{moved}", table="visits")) == 3


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "'visits'. Name one with --table"),
        ({"table": "visit"}, "Did you mean 'visits'"),
        ({"table": "visits; DROP TABLE visits"}, "no table"),
        ({"table": "visits", "query": "SELECT 1"}, "not both"),
        ({"query": "DELETE FROM visits"}, "SELECT"),
        ({"query": "WITH x AS (SELECT 1) DELETE FROM visits RETURNING id"}, "only reads"),
        ({"query": "SELECT price FROM visits"}, "no such column: price"),
        ({"query": "SELECT id, id FROM visits"}, "same name"),
        ({"query": "SELECT * FROM visits WHERE 0"}, "no rows"),
        ({"query": "SELECT CAST(x'53454352455445ff' AS TEXT) AS a"}, "--encoding"),
    ],
)
def test_refusals_change_nothing(clinic, refusal, options, expected):
    before = clinic.read_bytes()
    assert expected in (message := refusal(clinic, **options)) and "SECRET" not in message
    assert clinic.read_bytes() == before


def test_a_missing_or_damaged_file(clinic, refusal):
    with pytest.raises(ppdm.InputError, match="no such file"):
        ppdm.read_table(f"sqlite:///{clinic.with_name('absent.db')}")
    assert not clinic.with_name("absent.db").exists()
    assert "damaged" in refusal(clinic.read_bytes()[:200])


def test_the_types_of_postgresql(postgres, read):
    with postgres.connect() as database:
        database.execute(
            """CREATE SCHEMA "Ward"; CREATE TABLE "Ward".kinds (id numeric, code char(6), fee
            numeric(6, 2), kg real, ok boolean, born date, seen timestamptz, stay interval, at time,
            key uuid); INSERT INTO "Ward".kinds (id) VALUES (1);
            INSERT INTO "Ward".kinds VALUES (12345678901234567890, '007', 1.50, 70.1, true,
            '9999-12-31', '2020-01-01 00:30+01', '36 hours', '06:00', md5('')::uuid)"""
        )
    table = read(locate(postgres.url()), table="ward.kinds", id="id")
    assert table.pop("id") == ["1", "12345678901234567890"]
    assert [first for first, _ in table.values()] == [None] * 9
    assert [last for _, last in table.values()] == [
        *("007", 1.5, 70.1, "true", "9999-12-31", "2019-12-31 23:30:00", 1.5, 0.25),
        "d41d8cd9-8f00-b204-e980-0998ecf8427e",
    ]


def test_postgresql_is_only_read_and_no_cell_is_quoted(postgres, refusal):
    with postgres.connect() as database:
        database.execute("CREATE TABLE words AS SELECT 'SECRET' AS w; CREATE SEQUENCE counter")
    url = locate(postgres.url())
    assert "SECRET" not in refusal(url, query="SELECT w::int FROM words")
    assert "only reads" in refusal(url, query="SELECT nextval('counter')")
    assert '"wrod" does not exist' in refusal(url, query="SELECT wrod FROM words")
    assert refusal(url, query="SELECT 1; COMMIT; DROP TABLE words")
    assert ppdm.read_table(url, query="SELECT w FROM words WHERE w LIKE 'S%'").shape == (1, 1)


def test_the_password_can_come_from_the_environment(postgres, monkeypatch):
    url = postgres.url(None).replace("+psycopg", "")
    with pytest.raises(ppdm.InputError, match=PASSWORD_VARIABLE):
        ppdm.read_table(url, query="SELECT 1 AS a")
    monkeypatch.setenv(PASSWORD_VARIABLE, postgres.password)
    assert ppdm.read_table(url, query="SELECT 1 AS a")["a"].tolist() == [1]


def test_a_refused_login_is_told_from_other_faults_with_the_drivers_cause(postgres):
    with pytest.raises(LoginRefused, match='authentication failed for user "steward"'):
        Database(locate(postgres.url("hunter2")), ReaderOptions())
    with pytest.raises(ppdm.InputError, match='database "postgresx" does not exist') as caught:
        Database(locate(postgres.url() + "x"), ReaderOptions())
    assert not isinstance(caught.value, LoginRefused)


def test_column_grants_reserved_words_and_the_servers_own_settings(postgres, read, caplog):
    with postgres.connect() as database:
        database.execute(
            """CREATE ROLE clerk LOGIN PASSWORD 'hunter2'; ALTER ROLE clerk SET DateStyle = German;
            ALTER ROLE clerk SET IntervalStyle = iso_8601; ALTER ROLE clerk SET jit = on;
            CREATE TABLE "Order %" AS SELECT 1 AS "lateral", 'x' AS hiv, interval '1 day' AS "Stay",
                timestamptz '2020-02-01 00:00Z' AS "user";
            GRANT SELECT ("lateral", "Stay", "user") ON "Order %" TO clerk"""
        )
    url = locate(postgres.url("hunter2").replace("steward", "clerk"))
    assert read(url, table="order %") == {"lateral": [1], "Stay": [1], "user": ["2020-02-01"]}
    assert "may not read 'hiv'" in caplog.text
    assert read(url, query="SELECT current_setting('jit') AS jit") == {"jit": ["off"]}


def test_a_query_is_refused_where_no_transaction_is_read_only(clinic, refusal, read, monkeypatch):
    monkeypatch.setattr("ppdm.readers.formats.connections._READ_ONLY", {})
    assert "view, and name that with --table" in refusal(clinic, query="SELECT * FROM visits")
    assert read(clinic, table="visits")["cost"] == [5, 6, 1]


@pytest.mark.skipif(os.name != "posix", reason="Needs a folder's permissions")
def test_wal_mode_in_a_read_only_folder(clinic, refusal):
    ppdm.read_table(clinic, table="visits")  # The other account may be unable to import.
    with tempfile.TemporaryDirectory() as folder:
        with closing(sqlite3.connect(path := Path(folder) / "a.db")) as database:
            database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t AS SELECT 1 AS a")
        path.chmod(0o444)
        path.parent.chmod(0o555)
        os.seteuid((me := os.geteuid()) or 65534)
        try:
            assert "journal_mode = DELETE" in refusal(path)
        finally:
            os.seteuid(me)


def test_ids_of_sixteen_bytes_are_their_text(tmp_path, read):
    keys = [uuid.uuid4(), uuid.UUID(int=7)]
    with closing(sqlite3.connect(path := tmp_path / "a.db")) as database, database:
        database.execute("CREATE TABLE t (id BINARY(16), a)")
        cells = [*(key.bytes for key in keys), b"PATIENT-00000001"]
        database.executemany("INSERT INTO t VALUES (?, 1)", zip(cells))
    assert read(path, id="id")["id"] == [*map(str, keys), "PATIENT-00000001"]


@pytest.mark.parametrize(
    "source",
    [
        "jdbc:postgresql://127.0.0.1:1/db?user=u&password=hunter2",
        "jdbc:oracle:thin:u/hunter2@127.0.0.1:1:db",
        "host=127.0.0.1 port=1 password = hunter2",
        "Server=127.0.0.1,1;UID=u;PWD={hunter2}",
        "u/hunter2@127.0.0.1:1/db",
        "u:hunter2@127.0.0.1:1/db",
        " postgresql://u:hunter2@127.0.0.1:1/db",
        "'postgresql://u:hunter2@127.0.0.1:1/db'",
        "URL=postgresql://u:hunter2@127.0.0.1:1/db",
        "postgresql:u:hunter2@127.0.0.1:1/db",
        "postgresql://u:hunter2",
        "postgresql://127.0.0.1:1/db password=hunter2",
        "postgresql://127.0.0.1:1/db?password=a@hunter2",
        "postgresql://127.0.0.1:1/db?hunter2=1",
    ],
)
def test_a_source_in_any_form_shows_no_password(source):
    with pytest.raises(ppdm.InputError) as caught:
        ppdm.read_table(source, table="t")
    assert "hunter2" not in f"{caught.value} {locate(source)!r} {locate(source).name}"


def test_a_file_may_be_named_like_a_login(tmp_path):
    (tmp_path / "me@work.csv").touch()
    assert locate("me@work.csv", tmp_path) == tmp_path / "me@work.csv"


def test_no_error_shows_a_password(postgres):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        here, nowhere = f"127.0.0.1:{postgres.port}", f"127.0.0.1:{closed.getsockname()[1]}"
        for url, cause in (
            (f"postgresql://steward:hunter2@{here}/postgres", "refused the login"),
            (Path(f"postgresql://steward:hunter2@{here}/postgres"), "refused the login"),
            (f"postgresql://steward@{here}/postgres?password=hunter2", "refused the login"),
            (f"postgresql://steward:hunter2@{nowhere}/postgres", "cannot be reached"),
            (f"postgresql://steward:a@hunter2@{here}/postgres", "%40"),
            (f"postgresql://steward:hunter2@{here}x/postgres", "not a database URL"),
            (f"klingon://steward:hunter2@{here}/postgres", "driver"),
        ):
            with pytest.raises(ppdm.InputError, match=cause) as caught:
                ppdm.read_table(url, table="t")
            assert "hunter2" not in f"{caught.value} {locate(url)!r}"
            assert caught.value.__suppress_context__


@pytest.fixture(scope="module")
def insurer(postgres, tmp_path_factory):
    """The insurer's table in the database, and the database's own CSV export of it."""
    export = tmp_path_factory.mktemp("export") / "insurer.csv"
    frame = split(population())["insurer"].assign(since=pd.date_range("2001", periods=390))
    with postgres.connect() as database, database.cursor() as cursor:
        cursor.execute("CREATE TABLE insurer (id text, claims numeric, plan text, since date)")
        with cursor.copy("COPY insurer FROM STDIN WITH CSV") as copy:
            copy.write(frame.to_csv(index=False, header=False))
        with cursor.copy("COPY insurer TO STDOUT WITH CSV HEADER") as copy:
            export.write_bytes(b"".join(copy))
    return export


def test_a_study_from_postgresql_is_that_from_its_export(postgres, insurer, tmp_path, monkeypatch):
    monkeypatch.setattr("ppdm.readers.formats.databases.BATCH_CELLS", 500)
    reports = []
    for name, source, options in (
        ("export", insurer, {}),
        ("database", locate(postgres.url()), {"table": "insurer"}),
    ):
        with Federation(tmp_path / name) as federation:
            federation.start().join().open()
            usual = federation.file
            federation.file = lambda party, study="study": (
                source if party == "insurer" else usual(party, study)  # noqa: B023
            )
            reports.append(federation.run(each={"insurer": options})["hospital"])
    for key in ("rows", "parties", "models", "patterns"):
        assert reports[0][key] == reports[1][key]
    assert reports[0]["rows"]["matched"] == 370
    for file in filter(Path.is_file, tmp_path.rglob("*")):
        assert b"Tr0ub4dor" not in file.read_bytes(), file


def test_the_command_submits_from_a_url(postgres, insurer, federation):
    federation.open()
    home = federation.homes["insurer"].path
    done = commands.run(
        *("ppdm-client", "submit", "study", postgres.url(), "--table", "insurer", "--yes"),
        *("--no-wait", "--home", home, "--out", federation.out("insurer")),
        *("--max-joint-risk", "1"),
        status=6,
    )
    stored = b"".join(file.read_bytes() for file in home.rglob("*") if file.is_file())
    assert (
        b"insurer" in stored and b"Tr0ub4dor" not in stored + (done.stdout + done.stderr).encode()
    )


@pytest.mark.parametrize("before", [["--party"], ["a.csv"]])
def test_a_misplaced_url_shows_no_password(tmp_path, before):
    url = "postgresql://steward:hunter2@127.0.0.1/clinic?sslmode=require"
    rest = ("--label", "y", "--out", tmp_path)
    done = commands.run("ppdm", "simulate", *before, url, *rest, status=2)
    assert "steward:***@" in done.stderr and "hunter2" not in done.stderr
