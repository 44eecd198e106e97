"""What each release stored still opens, and what a later one stored is refused untouched."""

import json
import sqlite3
import tarfile
from contextlib import closing, contextmanager
from pathlib import Path
from typing import ClassVar, Literal

import pandas as pd
import pytest

from ppdm.api.prediction import predict_file
from ppdm.client.cli.erase_command import erase
from ppdm.client.governance.log import Ledger
from ppdm.client.governance.spending import costs_in
from ppdm.client.store.home import ClientHome
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics.documents import Migrating, load_document
from ppdm.common.basics.errors import InputError, StudyFailed
from ppdm.common.basics.files import write_atomically
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.versions import PROTOCOL
from ppdm.common.model.metrics import Report
from ppdm.common.model.options import ReaderOptions
from ppdm.secure.accounting import rho_of
from ppdm.server.publishing.consent import table_to_publish
from ppdm.server.store import database
from ppdm.server.store.home import ServerHome
from tests.formats.make import UNDER_WAY
from tests.support.federation import Federation
from tests.support.people import PARTIES, population, split
from tests.support.scoring import score_together

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/folders.tar.gz"))
LOGGED = {"1": 9, "2": 21, "3": 40}
"""The lines in the insurer's log."""
before_protocol_3 = pytest.mark.parametrize("release", RELEASES[:2], ids=lambda path: path.name)
since_protocol_3 = pytest.mark.parametrize("release", RELEASES[2:], ids=lambda path: path.name)


@pytest.fixture(params=RELEASES, ids=lambda path: f"format {path.name}")
def release(request):
    return request.param


@pytest.fixture
def stored(release, tmp_path):
    return unpacked(release / "folders.tar.gz", tmp_path)


@pytest.fixture
def revived(stored):
    with running(stored) as federation:
        yield federation


def unpacked(path, folder):
    with tarfile.open(path) as archive:
        archive.extraction_filter = lambda member, path: member  # Before 3.11.4, no `filter=`.
        archive.extractall(folder / "stored")
    return folder / "stored"


@contextmanager
def running(stored):
    """The stored federation on free ports, with certificates that have not run out since."""
    with Federation(stored.parent) as federation:
        settings = federation.home.settings
        federation.use(ServerHome(stored / "server"))
        federation.home.settings = settings
        for party in PARTIES:
            home = federation.homes[party] = ClientHome(stored / party)
            moved = home.membership.destination.replace(port=settings.port)
            home.membership = home.membership.replace(destination=moved)
            renewed = federation.home.authority.for_party(party, home.key.public_key())
            home.replace_certificate(federation.members.renew(renewed))
        yield federation.start()


def assert_holds(new, old):
    """Keys may be added, and none may change."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value)
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair)
    else:
        assert new == old


def test_this_release_has_a_fixture():
    assert RELEASES[-1].name == str(PROTOCOL)


def test_a_finished_study_gives_the_same_files(release, revived):
    report, out = revived.submit("hospital", "finished"), revived.out("hospital", "finished")
    assert_holds(report, json.loads((release / "report.json").read_text()))
    assert_holds(*(json.loads((at / "model-cart.json").read_text()) for at in (out, release)))
    assert (out / "predictions.csv").read_text() == (release / "predictions.csv").read_text()
    released = report["rows"]["matched"]
    if report["settings"].get("max_joint_risk"):
        released -= report["rows"]["unlabelled"]
    assert table_to_publish(revived.home, "finished").rows == released
    assert len(Ledger(revived.homes["insurer"].path).entries()) == LOGGED[release.name]


@before_protocol_3
def test_a_study_that_was_under_way_has_failed_and_says_why(revived):
    under_way = [study.name for study in revived.studies.where() if study.name in UNDER_WAY]
    assert {"releasing", "auditing"} <= set(under_way)

    for name in under_way:
        with pytest.raises(StudyFailed, match="upgraded while this study was under way"):
            revived.submit("insurer", name)


@before_protocol_3
def test_the_noisy_cells_of_a_study_that_the_upgrade_ended_are_used_again(release, revived):
    seed = {"1": 2, "2": 4}[release.name]
    for party in PARTIES:
        with pytest.raises(StudyFailed):
            revived.submit(party, "auditing")
    revived.open("again", split(population(150, seed)))

    # Release 1 added its noise on the raw scale.
    settings = {"scale": "raw"} if release.name == "1" else {}
    reports = revived.run("again", settings=settings, max_risk=0.25)
    assert all(isinstance(each, dict) for each in reports.values()), list(
        map(str, reports.values())
    )
    sent = [e for e in Ledger(revived.homes["insurer"].path).entries() if e.sent == "release"]
    assert sent[-1].reused_from == ("auditing",)


@before_protocol_3
def test_studies_from_before_budgets_are_listed_as_such(revived):
    costs = {cost.study: cost for cost in costs_in(revived.homes["insurer"].path)}

    assert costs["finished"].is_before_budgets and not costs["finished"].rho


@since_protocol_3
def test_a_private_study_keeps_its_answers_and_its_cost(stored, revived):
    report, expected = revived.submit("hospital", "private"), stored / "expected"
    assert_holds(report, json.loads((expected / "report.json").read_text()))
    for file in ("scorecard.csv", "model-scorecard.json"):
        assert (revived.out("hospital", "private") / file).read_text() == (
            expected / file
        ).read_text()
    costs = {cost.study: cost for cost in costs_in(revived.homes["insurer"].path)}
    assert 0.2 < costs["private"].rho <= rho_of(4)


@since_protocol_3
@pytest.mark.parametrize("name", UNDER_WAY)
def test_a_study_that_was_under_way_goes_on(revived, name):
    assert {report["rows"]["matched"] for report in revived.run(name).values()} == {120}


def test_stored_trees_and_disguises_score_new_people(revived):
    people = population(300, seed=7)
    for home in revived.homes.values():
        write_atomically(home.path / "client.json", home.membership.model_dump_json().encode())

    scored = score_together(revived, people.drop(columns="outcome"), "next", "finished")["hospital"]

    assert (scored.set_index("id")["cart"][people.id].to_numpy() == people.outcome).mean() > 0.6


def test_a_person_is_erased_from_what_an_earlier_release_stored(revived, tmp_path):
    home, study = revived.homes["hospital"], revived.studies.named("finished")
    workspace = Workspace(home.path, study.uid)
    person = workspace.copy.ids(workspace.copy.rows("matched"))[0].as_py()
    (tmp_path / "ids").write_text(person)
    erase(home, tmp_path / "ids", confirm=print)
    files = [path for path in home.path.rglob("*") if path.is_file()]
    assert not [path for path in files if person.encode() in path.read_bytes()]
    assert b"preview" not in (workspace.folder / "study.json").read_bytes()
    assert table_to_publish(revived.home, "finished").rows == study.matched_rows - 1
    assert revived.submit("hospital", "finished")["rows"]["matched"] == 120


@pytest.fixture(scope="module")
def more(tmp_path_factory):
    """What make_more.py stored."""
    stored = unpacked(Path(__file__).parent / "2" / "more.tar.gz", tmp_path_factory.mktemp("more"))
    with running(stored) as federation:
        yield federation


@pytest.mark.parametrize("name", ["applied", "counts", "both", "first/may"])
def test_the_other_kinds_of_release_2_report_and_erase(more, name, tmp_path):
    home, study = more.homes["hospital"], more.studies.named(name)
    expected = more.folder / "stored" / "expected" / name
    if not study.config.batch:
        assert_holds(
            more.submit("hospital", name), json.loads((expected / "report.json").read_text())
        )
    if name == "applied":
        predictions = more.out("hospital", name) / "predictions.csv"
        assert predictions.read_text() == (expected / "predictions.csv").read_text()

    workspace = Workspace(home.path, study.uid)
    person = workspace.copy.ids(workspace.copy.rows("matched"))[0].as_py()
    (tmp_path / "ids").write_text(person)
    erase(home, tmp_path / "ids", confirm=print)

    files = [*home.path.rglob("*"), *more.out("hospital", name).glob("*")]
    assert not [path for path in files if path.is_file() and person.encode() in path.read_bytes()]
    assert Workspace(home.path, study.uid).record.erasure.at_server == 1
    if not study.config.batch:
        assert more.submit("hospital", name)["rows"]["matched"] == 170


def test_a_report_and_a_model_open(release, tmp_path):
    report = load_document(Report, release / "report.json")
    assert_holds(report.to_dict(), json.loads((release / "report.json").read_text()))
    people = population(200, seed=7)
    people.to_csv(tmp_path / "people.csv", index=False)
    predict_file(
        release / "model-cart.json",
        tmp_path / "people.csv",
        tmp_path / "out.csv",
        reader=ReaderOptions(),
    )
    assert (pd.read_csv(tmp_path / "out.csv")["cart"] == people["outcome"]).mean() > 0.6


def test_newer_folders_are_refused_untouched(stored):
    state, membership = stored / "server" / "state.db", stored / "hospital" / "client.json"
    with closing(sqlite3.connect(state)) as connection:
        connection.execute("PRAGMA user_version = 99")
    membership.write_text('{"format": 99, "something": "new"}')
    before = state.read_bytes()
    for open_folder in (lambda: ServerHome(state.parent), lambda: ClientHome(membership.parent)):
        with pytest.raises(InputError, match=r"format 99.*Upgrade ppdm"):
            open_folder()
    assert state.read_bytes() == before


def test_a_database_migration_runs_once_and_whole_or_not_at_all(stored, monkeypatch):
    released, added = database.MIGRATIONS, "ALTER TABLE studies ADD COLUMN note TEXT DEFAULT 'new'"
    monkeypatch.setattr(database, "MIGRATIONS", (*released, f"{added}; NOT SQL"))
    with pytest.raises(InputError):
        ServerHome(stored / "server")
    monkeypatch.setattr(database, "MIGRATIONS", (*released, added))
    for _ in range(2):
        with ServerHome(stored / "server") as home:
            assert {row[0] for row in home.database.run("SELECT note FROM studies")} == {"new"}


def test_a_document_is_migrated_step_by_step(tmp_path):
    class Third(Migrating):
        migrations: ClassVar = {
            1: lambda old: {"cm": old["mm"] / 10},
            2: lambda old: {"metres": old["cm"] / 100},
        }
        format: Literal[3] = 3
        metres: float

    class Outer(Frozen):
        format: Literal[1] = 1
        parts: dict[str, tuple[Third, ...]]

    (tmp_path / "old").write_text('{"format": 1, "mm": 1500}')
    assert load_document(Third, tmp_path / "old") == Third(metres=1.5)
    (tmp_path / "outer").write_text('{"format": 1, "parts": {"a": [{"format": 2, "cm": 150}]}}')
    assert load_document(Outer, tmp_path / "outer").parts == {"a": (Third(metres=1.5),)}
    (tmp_path / "old").write_text('{"format": 1}')
    with pytest.raises(InputError, match="lacks a part of format 1"):
        load_document(Third, tmp_path / "old")
