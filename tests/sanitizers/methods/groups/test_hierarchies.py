import pandas as pd
import pytest

from ppdm.common.basics.errors import InputError
from tests.sanitizers.frames import perturbed

TREE = "Ash;North;*\nElm;North;*\nOak;South;*\nYew;South;*\n"


def towns(**counts):
    return pd.DataFrame({"town": [town for town, count in counts.items() for _ in range(count)]})


def members(frame, groups):
    return sorted(sorted(set(part.dropna())) for _, part in frame["town"].groupby(groups))


@pytest.mark.parametrize("text", [TREE, "\ufeff" + TREE.replace(";", ",").replace("\n", "\r\n")])
def test_cuts_follow_the_branches(tmp_path, text):
    (tmp_path / "Town.csv").write_bytes(text.encode())
    frame = towns(Ash=4, Elm=3, Oak=3, Yew=2)
    assert members(frame, perturbed(frame, "mondrian", k=5)[1]) == [["Ash", "Yew"], ["Elm", "Oak"]]
    groups = perturbed(frame, "mondrian", k=5, hierarchies=tmp_path)[1]
    assert members(frame, groups) == [["Ash", "Elm"], ["Oak", "Yew"]]


def test_a_few_rows_in_another_branch_do_not_block_every_cut(tmp_path):
    (tmp_path / "town.csv").write_text(TREE)
    frame = towns(Ash=9, Elm=8, Oak=1)
    groups = perturbed(frame, "mondrian", k=5, hierarchies=tmp_path)[1]
    assert members(frame, groups) == [["Ash"], ["Elm", "Oak"]]


def test_closeness_uses_the_protected_columns_hierarchy(tmp_path):
    (tmp_path / "town.csv").write_text(TREE)
    frame = pd.DataFrame({"x": range(8), "town": ["Ash", "Oak"] * 2 + ["Elm", "Yew"] * 2})
    # Each half is at 0.5 by the equal distance, and at 0.25 within the branches.
    settings = {"label": "town", "k": 4, "t": 0.3}
    assert perturbed(frame, "mondrian", **settings)[1].max() == 0
    assert perturbed(frame, "mondrian", hierarchies=tmp_path, **settings)[1].max() == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Elm;North;*\n", "lacks 1 of"),
        ("Ash;North;*\nElm;*\n", "same number of fields"),
        ("", "same number of fields"),
        (TREE + "Ash;South;*\n", "two different parents"),
    ],
)
def test_a_faulty_file_is_named_and_no_value_is(tmp_path, text, message):
    (tmp_path / "town.csv").write_text(text)
    with pytest.raises(InputError, match=message) as error:
        perturbed(towns(Ash=5, Elm=5), "mondrian", k=2, hierarchies=tmp_path)
    assert "town.csv" in str(error.value)
    assert "Ash" not in str(error.value)


@pytest.mark.parametrize(("name", "message"), [("absent", "cannot open"), ("", "holds no file")])
def test_a_folder_without_hierarchies_is_an_error(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        perturbed(towns(Ash=5), "mondrian", k=2, hierarchies=tmp_path / name)
