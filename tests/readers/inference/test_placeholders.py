import pandas as pd
import pytest

from ppdm.common.model.options import ColumnRoles
from ppdm.readers import load_dataset

GLUCOSE = [91, 124, 0, 310]


def table(values):
    return pd.DataFrame({"n": range(len(values)), "x": values})


@pytest.mark.parametrize(
    ("usual", "codes"),
    [
        (GLUCOSE, [-999]),
        (GLUCOSE, [-99.9] * 9),
        (GLUCOSE, [-9999, -8888, -98]),
        ([5e4, 2e6], [-666666666, -999999999, -999]),
        ([1, 2, 5], [-9, -8, -9]),
        ([-1, 300, 4000], [-999]),
        ([-21.5, 3, 38], [-999]),
        ([], [-999]),
    ],
)
def test_a_negative_code_is_missing_with_a_notice(read, caplog, usual, codes):
    content = table([*usual, *codes]).to_csv(index=False)
    assert read(content, missing="")["x"] == [*usual, *codes]
    caplog.clear()
    assert read(content)["x"] == [*usual, *[None] * len(codes)]
    assert "'x'" in caplog.text and "read as missing" in caplog.text


@pytest.mark.parametrize(
    "values",
    [[0, 2174, 99999, 99999], [-1200, -999, 40], [-99, -45, 30], [-9, 3, 12], [-8, -8, -7, 0, 1]],
)
def test_top_codes_and_true_negatives_stay_data(read, values):
    assert read(table(values).to_csv(index=False))["x"] == values


def test_it_is_so_in_every_format(tmp_path):
    frame = table([*GLUCOSE, -999])
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    for source in (frame, *tmp_path.iterdir()):
        column = load_dataset(source, ColumnRoles()).features["x"]
        assert column.missing.tolist() == [False] * 4 + [True]
