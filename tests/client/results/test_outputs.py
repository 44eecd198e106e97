import os

import numpy as np
import pandas as pd
import pytest

import ppdm


@pytest.mark.parametrize(("method", "kind"), [("rank-swap", "M"), ("controlled-noise", "f")])
def test_released_dates_are_dates_where_the_method_keeps_units(tmp_path, method, kind):
    rng = np.random.default_rng(0)
    born = pd.Series(pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.permutation(200) * 50, "D"))
    born[:5] = pd.NaT
    labels = rng.choice(["a", "b", None], 200)
    frame = pd.DataFrame({"id": range(200), "born": born, "y": labels})
    how = {"id": "id", "label": "y", "classifiers": "cart", "baseline": False, "seed": 0}
    ppdm.simulate({"clinic": frame}, method=method, out=tmp_path, **how)
    folder = tmp_path / "parties" / "clinic"
    released = pd.read_parquet(folder / "released.parquet").born
    assert released.dtype.kind == kind and released.isna().sum() == 5
    assert kind == "f" or set(released.dropna()) == set(born.dropna())
    if os.name == "posix":
        for name in ("released.parquet", "predictions.csv"):
            assert not (folder / name).stat().st_mode & 0o077
