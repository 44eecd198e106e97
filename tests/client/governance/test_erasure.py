"""After `erase`, a planted person is in no file on either side, and all else still works."""

import json
import struct
from itertools import count

import pandas as pd
import pytest

from ppdm.client.transport.connection import Connection
from ppdm.common.basics import files
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.server.backup import back_up, restore
from ppdm.server.engine import repair
from ppdm.server.publishing.consent import table_to_publish
from ppdm.server.store.home import ServerHome
from tests.support.people import population, split

PLANTED, UNLABELLED = "planted-7731", "=planted-7732"
TRACES = [PLANTED.encode(), UNLABELLED.encode(), b"a ward for one", struct.pack("<d", 54.3219876)]


def planted_tables():
    people = population()
    people.loc[100, ["id", "age", "ward"]] = PLANTED, 54.3219876, "a ward for one"
    people.loc[101, "id"] = UNLABELLED
    people.loc[101:130, "outcome"] = None
    tables = split(people)
    tables["insurer"]["outcome"] = people["outcome"]
    return tables


def holding(folder, traces):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return [path.name for path in files if any(trace in path.read_bytes() for trace in traces)]


def erase(clinic, *ids):
    file = clinic.federation.folder / "erase.txt"
    file.write_text("\n".join(ids))
    return clinic.command("erase", file, "--yes")


def released_cells(federation, *ids):
    """Additive noise makes each released number one of a kind."""
    return [
        struct.pack("<d", value)
        for party, column in (("hospital", "age"), ("insurer", "claims"), ("pharmacy", "visits"))
        for value in pd.read_parquet(federation.out(party) / "released.parquet")
        .set_index("id")
        .loc[list(ids), column]
    ]


def predictions(federation, party):
    return pd.read_csv(federation.out(party) / "predictions.csv", index_col="id")


def test_a_planted_person_is_gone_from_both_sides_and_the_report_still_opens(clinic, capsys):
    federation = clinic.federation
    study = federation.open(tables=planted_tables(), classifiers=("cart",))
    report = federation.run(method="additive-noise", allow_publish=True)["hospital"]
    cells, before = (
        released_cells(federation, PLANTED, UNLABELLED),
        predictions(federation, "insurer"),
    )
    assert all(holding(clinic.home, [trace]) for trace in TRACES)
    assert all(holding(study.folder, [cell]) for cell in cells)
    back_up(federation.home, federation.folder / "backup")

    federation.stop()
    assert erase(clinic, PLANTED.upper(), "nobody") == 4
    assert holding(clinic.home, TRACES[:1] + TRACES[2:]) == []
    said = capsys.readouterr().out
    assert "cannot undo" in said and "Not found in any study here: 1 of 2 IDs" in said
    assert json.loads((clinic.out / "record.json").read_text())["people"]["erased_since"] == 1
    federation.start()
    assert erase(clinic, UNLABELLED) == 0
    assert holding(clinic.home, TRACES + cells) == holding(federation.home.path, cells) == []
    assert holding(clinic.out, TRACES + cells) == []
    assert len(pd.read_parquet(clinic.out / "released.parquet")) == 368
    assert list(repair.faults_in(federation.home)) == []
    assert table_to_publish(federation.home, "study").rows == 368

    assert federation.submit("hospital") == report
    assert len(pd.read_parquet(clinic.out / "released.parquet")) == 368
    federation.submit("insurer")
    others, gone = before.drop(f"'{UNLABELLED}"), predictions(federation, "insurer")
    assert gone.loc[f"'{UNLABELLED}"].isna().all()
    pd.testing.assert_frame_equal(gone.drop(f"'{UNLABELLED}"), others)
    pd.testing.assert_frame_equal(
        predictions(federation, "hospital").sort_index(), others.sort_index()
    )

    federation.stop()
    restore(federation.folder / "backup", federation.folder / "restored")
    federation.use(ServerHome(federation.folder / "restored"))
    assert holding(federation.home.path, cells)
    federation.start()
    federation.submit("insurer"), federation.submit("pharmacy")
    with pytest.raises(PrivacyRefusal, match="hospital gave none"):
        table_to_publish(federation.home, "study")
    assert clinic.command("status") == 0
    assert holding(federation.home.path, cells) == []
    assert table_to_publish(federation.home, "study").rows == 368


def test_it_reaches_previews_and_drafts_and_a_clean_run_sweeps_those(clinic, tmp_path):
    table = planted_tables()["hospital"].sort_values("id", key=lambda ids: ids != PLANTED)
    clinic.federation.open(tables={"hospital": table}, classifiers=("cart",))
    assert clinic.command("preview", clinic.file, "--out", tmp_path / "seen") == 0
    assert holding(tmp_path / "seen", [b"54.3219876"]) == ["report.html"]
    clinic.out.mkdir(parents=True)
    (draft := clinic.out / ".0123456789abcdef.unfinished").write_text(PLANTED)
    assert clinic.submit() == 0
    assert not draft.exists()
    draft.write_text(PLANTED)
    assert erase(clinic, PLANTED) == 0
    assert holding(tmp_path / "seen", [b"54.3219876"]) == holding(clinic.out, TRACES[:1]) == []


def test_a_scored_person_is_erased_from_the_batch(clinic, tmp_path):
    clinic.open(classifiers=("cart",)), clinic.submit()
    population(20, seed=2).to_csv(tmp_path / "new.csv", index=False)
    score = ("score", "study", tmp_path / "new.csv", "--batch", "b", "--yes", "--out", tmp_path)
    assert clinic.command(*score) == 0
    (sums,) = clinic.federation.home.path.rglob("predictions.masked")
    before, scored = sums.read_bytes(), pd.read_csv(tmp_path / "predictions.csv")
    assert erase(clinic, "person-2-00003") == 0
    assert holding(clinic.home, [b"person-2-00003"]) == []
    assert sums.read_bytes() != before
    others = scored.drop(3).reset_index(drop=True)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "predictions.csv"), others)
    assert clinic.command(*score) == 0
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "predictions.csv"), others)
    assert list(clinic.home.rglob("source.sha256"))
    assert erase(clinic, *others.id) == 0
    assert not list(clinic.home.rglob("source.sha256"))
    assert pd.read_csv(tmp_path / "predictions.csv").empty


def test_a_private_study_loses_their_predictions_and_keeps_its_answers_and_cost(clinic, capsys):
    def spent():
        capsys.readouterr(), clinic.command("budget", "--json")
        return json.loads(capsys.readouterr().out)["spent_epsilon"]

    federation, tables = clinic.federation, planted_tables()
    del tables["pharmacy"], tables["insurer"]["outcome"]
    study = federation.open(tables=tables, classifiers=("scorecard",))
    report = federation.run()["hospital"]
    before, cost = predictions(federation, "hospital"), spent()
    sums = study.masked_predictions_file.read_bytes()
    assert erase(clinic, PLANTED, UNLABELLED) == 0
    assert holding(clinic.home, TRACES[:2]) == holding(clinic.out, TRACES[:2]) == []
    assert study.masked_predictions_file.read_bytes() != sums
    assert federation.submit("hospital")["models"] == report["models"]
    others = before.drop(f"'{UNLABELLED}")
    pd.testing.assert_frame_equal(predictions(federation, "hospital"), others)
    assert spent() == cost > 3.9


def test_an_erased_person_stays_out_of_a_later_study(clinic):
    assert erase(clinic, "person-0-00007") == 0
    clinic.open()
    assert clinic.submit() == 0
    assert len(pd.read_parquet(clinic.out / "released.parquet")) == 199
    assert holding(clinic.home, [b"person-0-00007"]) == []
    (clinic.home / "people" / "erased.list").unlink()
    clinic.open("next", seed=1)
    with pytest.raises(InputError, match=r"erased\.list is missing"):
        clinic.federation.submit("hospital", "next")


def test_nothing_is_erased_without_approval(clinic, tmp_path):
    clinic.open(), clinic.federation.advance_to("releasing")
    (tmp_path / "ids").write_text("person-0-00007")
    assert clinic.command("erase", tmp_path / "ids") == 2
    assert clinic.submit() == 0
    assert len(pd.read_parquet(clinic.out / "released.parquet")) == 200


def test_a_study_that_is_matching_people_starts_again_without_them(clinic):
    federation = clinic.federation
    federation.open(tables=planted_tables(), classifiers=("cart",))
    federation.step("hospital", "insurer", max_risk=0.15)
    assert erase(clinic, PLANTED) == 0
    assert holding(clinic.home, TRACES[:1] + TRACES[2:]) == []
    report = federation.run()["hospital"]
    assert (report["rows"]["matched"], report["parties"]["hospital"]["max_risk"]) == (369, 0.15)


def test_a_study_that_has_released_them_stops_and_one_that_has_not_goes_on(clinic):
    federation = clinic.federation
    study = federation.open(tables=planted_tables())
    federation.advance_to("auditing")
    assert erase(clinic, "person-0-00015") == 0  # The insurer lacks this one.
    assert federation.studies.named("study").phase == "auditing"
    assert erase(clinic, PLANTED) == 0
    assert "erase" in federation.studies.named("study").failure
    assert not list(study.folder.iterdir())
    assert holding(clinic.home, [*TRACES, b"person-0"]) == []


@pytest.mark.parametrize(
    "writes", [3, *(pytest.param(n, marks=pytest.mark.soak) for n in (0, 1, 2, 4, 5, 6))]
)
def test_an_erasure_that_is_cut_short_goes_on_at_the_next_command(clinic, monkeypatch, writes):
    table = planted_tables()["hospital"]
    study = clinic.federation.open(tables={"hospital": table}, classifiers=("cart",))
    assert clinic.submit("--method", "none", "--max-risk", 1) == 0
    real, done = files.move, count()

    def failing(source, target):
        if clinic.home / "studies" in target.parents and next(done) >= writes:
            raise OSError(5, "Input/output error")
        real(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(files, "move", failing)
        erase(clinic, PLANTED)
    assert clinic.command("status") == 0
    traces = TRACES[:1] + TRACES[2:]
    assert holding(clinic.home, traces) == holding(study.folder, traces) == []


def test_a_party_cannot_name_rows_that_the_study_lacks(clinic):
    clinic.open(), clinic.submit()
    with Connection(clinic.federation.homes["hospital"]) as connection, pytest.raises(InputError):
        connection.erase("study", [200])


def test_a_study_that_matches_by_digits_knows_the_excluded_by_their_digits(clinic, capsys):
    clinic.open(id_matching="digits", classifiers=("cart",))
    (clinic.home / "out.txt").write_text("No. 7")
    clinic.policy('exclude_ids = "out.txt"')
    assert (erase(clinic, "X8"), clinic.submit()) == (0, 0)
    capsys.readouterr()
    assert erase(clinic, "000009") == 0
    assert "Not found" not in capsys.readouterr().out
    assert len(pd.read_parquet(clinic.out / "released.parquet")) == 197
    assert holding(clinic.home, [b"person-0-00007", b"person-0-00008", b"person-0-00009"]) == []
