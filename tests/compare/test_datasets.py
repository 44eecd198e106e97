import numpy as np
import pytest

from ppdm.common.basics.errors import InputError
from ppdm.common.model.options import ReaderOptions
from ppdm.compare.datasets import load_datasets
from ppdm.compare.grid import BASELINE, Grid


@pytest.fixture
def load(tmp_path):
    def loaded(frame, label=None, preparation=None, **grid):
        frame.to_csv(tmp_path / "table.csv.gz", index=False)
        grid = Grid(**{"datasets": {"table": preparation or {}}, **grid})
        files = [tmp_path / "table.csv.gz"]
        return load_datasets(files, label, grid, [BASELINE], ReaderOptions())[0]

    return loaded


def test_the_label_is_the_last_column_unless_named(load, people):
    assert load(people()).sample.data.label_name == "outcome"
    assert load(people(), "Region").sample.data.label_name == "region"
    assert load(people(), "region", {"label": "outcome"}).sample.data.label_name == "outcome"


def test_cuts_turn_a_number_into_classes(load, people):
    frame = people().assign(area=np.arange(150) % 3 * 1.5)
    sample = load(frame, None, {"label_cuts": 0, "keep": ["age"]}).sample
    assert list(sample.data.features) == ["age"]
    counts = dict(zip(sample.label.names, sample.label.counts(), strict=True))
    assert counts == {"up to 0.0": 50, "over 0.0": 100}


def test_a_large_table_is_sampled_in_its_class_shares(load, people):
    frame = people(12_000).sort_values("outcome")
    dataset = load(frame)
    assert dataset.sample.data.rows == 5_000
    assert dataset.rehearsal.data.rows == 12_000
    assert dataset.sample.label.counts()[0] == pytest.approx(
        5_000 * (frame["outcome"] == "ill").mean(), abs=1
    )
    assert "sample of 5,000 of 12,000" in " ".join(dataset.notes)
    assert load(frame, max_rows="all").sample.data.rows == 12_000


def test_identifiers_and_unlabelled_rows_stay_out(load, people):
    frame = people().assign(row=np.arange(150), mail=[f"p{i}@example.org" for i in range(150)])
    frame.loc[:9, "outcome"] = None
    dataset = load(frame, "outcome")
    assert list(dataset.sample.data.features) == ["age", "weight", "pulse", "region"]
    assert set(dataset.roles.drop) == {"row", "mail"}
    assert (dataset.sample.data.rows, dataset.rehearsal.data.rows) == (140, 150)


def test_columns_are_dealt_in_order(load, people):
    shares = load(people(), parties=2).sample.shares
    assert shares == {"party1": ("age", "weight"), "party2": ("pulse", "region")}


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda frame: frame, {"label": "outcom"}, "Did you mean 'outcome'"),
        (lambda frame: frame[["region", "age"]], {}, "unless --label names one"),
        (lambda frame: frame[["outcome"]], {}, "No column|no column"),
        (lambda frame: frame.head(8), {}, "too few for 5 folds"),
        (lambda frame: frame, {"preparation": {"drop": "outcome"}}, "cannot be dropped"),
        (lambda frame: frame, {"preparation": {"label_cuts": [1]}}, "needs numbers"),
        (lambda frame: frame, {"datasets": {"tabel": {}}}, "Did you mean 'table'"),
    ],
)
def test_bad_input_is_named(load, people, change, options, message):
    with pytest.raises(InputError, match=message):
        load(change(people()), **options)
