"""An output folder holds one study, and nothing in it follows the aggregator's row order."""

import pandas as pd

from ppdm.client.submission import ApprovesAll
from tests.support.people import population


def test_another_studys_folder_is_refused_before_anything_is_sent(clinic, tmp_path):
    clinic.open("first", seed=1), clinic.federation.submit("hospital", "first"), clinic.open()
    out, scored = clinic.federation.out("hospital", "first"), tmp_path / "scored"
    score = ("score", "first", clinic.file, "--yes", "--out", scored, "--batch")
    assert [clinic.command(*score, "a"), clinic.command(*score, "b")] == [0, 0]
    files = {path: path.read_bytes() for path in (*out.iterdir(), *scored.iterdir())}
    assert [clinic.submit("--out", out), clinic.submit("--out", scored)] == [2, 2]
    assert clinic.command("preview", clinic.file, "--out", out) == 2
    assert clinic.received == set()
    assert clinic.submit() == 0
    assert clinic.command("report", "study", "--out", out) == 2
    assert files == {path: path.read_bytes() for path in (*out.iterdir(), *scored.iterdir())}


def test_rows_are_shown_and_written_in_the_order_of_the_partys_file(clinic):
    class Looking(ApprovesAll):
        def approve_release(self, preview, options):
            shown.extend(map(float, preview.columns[0].cells.before))

    shown, table = [], population(200)[["id", "claims", "outcome"]].sample(frac=1, random_state=0)
    table.loc[table.index[5::7], "outcome"] = None
    clinic.federation.open(tables={"hospital": table}, classifiers=("cart",))
    clinic.federation.submit("hospital", approver=Looking(), method="none", max_risk=1)
    assert shown == list(table["claims"][:3])
    released = pd.read_parquet(clinic.out / "released.parquet")
    assert list(released["id"]) == list(table["id"])
    assert list(released["claims"]) == list(table["claims"])
    predicted = pd.read_csv(clinic.out / "predictions.csv")
    assert list(predicted["id"]) == list(table["id"][5::7])
