import re
from pathlib import Path

import pytest

from ppdm.common.basics.errors import InputError
from ppdm.compare.grid import read_grid

ROOT = Path(__file__).parents[2]


def read(tmp_path, text):
    (tmp_path / "grid.toml").write_text(text, encoding="utf-8")
    return read_grid(tmp_path / "grid.toml")


def test_lists_multiply_and_the_baseline_comes_first_and_once(tmp_path):
    _, variants = read(
        tmp_path,
        """methods = [
            {method = "mondrian", k = ["tuned", 3], l = [2, 3]},
            {method = "mondrian", l = 2, k = 3},
            "none", "ipso", "rank-swap",
        ]""",
    )
    assert [variant.name for variant in variants] == [
        *("none", "mondrian l=2 (tuned)", "mondrian l=3 (tuned)"),
        *("mondrian k=3 l=2", "mondrian k=3 l=3", "ipso", "rank-swap (tuned)"),
    ]


def test_a_list_of_columns_is_one_value(tmp_path):
    entry = 'methods = [{method = "mondrian", k = 2, quasi_identifiers = %s}]'
    _, (_, one) = read(tmp_path, entry % '["a", "b, c"]')
    assert one.assignments == ["k=2", 'quasi_identifiers=a,"b, c"']
    assert len(read(tmp_path, entry % '[["a"], ["a", "b"]]')[1]) == 3


def test_a_grid_without_methods_gets_the_default_ones(tmp_path):
    assert read(tmp_path, "folds = 3")[1] == read_grid(None)[1]
    assert len(read(tmp_path, "methods = []")[1]) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fold = 3", "Did you mean 'folds'"),
        ("folds = 1", "folds"),
        ("folds = ", "not valid TOML"),
        ('classifiers = ["c4.5"]', "Did you mean 'c45'"),
        ('selections = "corelation"', "Did you mean 'correlation'"),
        ('class_weight = "yes"', "class_weight"),
        ('methods = ["mondrain"]', "method 1: .*Did you mean 'mondrian'"),
        ("[[methods]]\nk = 3", "Name one method"),
        ('[[methods]]\nmethod = "mondrian"\nk = [3, 0]', "k: "),
        ('[[methods]]\nmethod = "mondrian"\nk = []', "lists no values"),
        ('[[methods]]\nmethod = "mondrian"\nl = "tuned"', "l: "),
        ('[[methods]]\nmethod = "ipso"\nfolds = 3', "no setting 'folds'"),
        ('[datasets.a]\nlable = "x"', r"datasets.a.*Did you mean 'label'"),
        ("datasets = 3", "datasets"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_a_missing_grid_file_is_named(tmp_path):
    with pytest.raises(InputError, match="Cannot read the grid file"):
        read_grid(tmp_path / "absent.toml")


def test_the_papers_grids_are_valid():
    grids = [read_grid(path)[0] for path in (ROOT / "benchmarks" / "papers").glob("*.toml")]
    assert len(grids) == 8
    assert all(grid.datasets for grid in grids)


def test_the_documented_grid_is_valid(tmp_path):
    page = (ROOT / "docs" / "compare.md").read_text(encoding="utf-8")
    _, variants = read(tmp_path, re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    assert len(variants) > 3
