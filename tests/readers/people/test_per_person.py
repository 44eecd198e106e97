import numpy as np
import pandas as pd
import pytest

import ppdm
from ppdm.api.vertical_split import own_options, split_vertically
from ppdm.client.store.selection import select_columns
from ppdm.common.model.options import ColumnRoles, PartyOptions, ReaderOptions
from ppdm.readers import column_names, load_dataset
from ppdm.readers.people.ids import matching_ids

EVENTS = (
    "id,sex,drug,cost,day,urgent,note\n"
    "007,F,statin,10,2020-03-01,true,a\n"
    "7,M,,,,false,b\n"
    "007,,aspirin,2.5,2020-01-01,true,c\n"
    "007,F,statin,,2020-02-01,false,d\n"
)


def test_each_summary(read, caplog):
    hows = {
        "cost": ["sum", "mean", "min", "max", "count"],
        "drug": ["distinct", "first", "last"],
        **{"day": ["min", "last"], "urgent": "sum", "id": "count"},
    }
    assert read(EVENTS, per_person=hows) == {
        **{"id": ["007", "7"], "sex": ["F", "M"], "id_count": [3, 1], "urgent_sum": [2, 0]},
        **{"cost_sum": [12.5, None], "cost_mean": [6.25, None], "cost_count": [2, 0]},
        **{"cost_min": [2.5, None], "cost_max": [10, None], "drug_distinct": [2, 0]},
        **{"drug_first": ["statin", None], "drug_last": ["statin", None]},
        **{"day_min": ["2020-01-01", None], "day_last": ["2020-02-01", None]},
    }
    assert "left out: 'note'" in caplog.text


def test_it_agrees_with_a_loop_over_the_rows(read):
    rng = np.random.default_rng(0)
    events = pd.DataFrame({"who": rng.integers(0, 50, 400), "cost": rng.integers(0, 9, 400)})
    costs = {}
    for who, cost in events.to_numpy().tolist():
        costs.setdefault(str(who), []).append(cost)
    found = read(events.to_csv(index=False), id="who", per_person={"cost": ["sum", "last"]})
    assert list(zip(*found.values(), strict=True)) == [(w, sum(c), c[-1]) for w, c in costs.items()]


@pytest.mark.parametrize(
    ("content", "hows", "expected"),
    [
        (EVENTS, {"cost": "median"}, "COL=HOW"),
        (EVENTS, {"cots": "sum"}, "Did you mean 'cost'"),
        (EVENTS, {"drug": "max"}, "categories"),
        (EVENTS, {"day": "sum"}, "dates"),
        (EVENTS + ",F,x,1,,,\n", {"cost": "sum"}, "line 6"),
        ("who,cost\na,1\n", {"cost": "sum"}, "--id"),
        ("id,a,a_sum\nx,1,2\n", {"a": "sum"}, "'a_sum'"),
    ],
)
def test_refusals(refusal, content, hows, expected):
    assert expected in refusal(content, per_person=hows)


def test_a_label_must_be_the_same_in_all_of_a_persons_rows(saved):
    path, options = saved(EVENTS), ReaderOptions(per_person=("cost=sum", "urgent=max"))
    assert load_dataset(path, ColumnRoles(label="sex"), options).label.names == ("F", "M")
    assert load_dataset(path, ColumnRoles(label="urgent_max"), options).label.names == ("0", "1")
    assert column_names(path, options)[-2:] == ("cost_sum", "urgent_max")
    with pytest.raises(ppdm.InputError, match=r"'drug' differs .* line 4"):
        load_dataset(path, ColumnRoles(label="drug"), options)


def test_what_protects_a_column_protects_its_summaries(saved):
    plain = PartyOptions(id="id", per_person=("cost=sum", "drug=last"), keep=())
    strict = plain.replace(sensitive=("Cost",), drop=("drug",))
    at_once = load_dataset(saved(EVENTS), strict.roles(None), strict.reader)
    later = select_columns(load_dataset(saved(EVENTS), plain.roles(None), plain.reader), strict)
    dealt = split_vertically(at_once, 1)["party1"]
    for dataset in (at_once, later, select_columns(dealt, own_options(dealt, strict))):
        assert list(dataset.features) == ["sex", "cost_sum"] and dataset.sensitive == ("cost_sum",)


def test_the_error_for_repeated_ids_names_it(saved):
    with pytest.raises(ppdm.InputError, match="--per-person"):
        matching_ids(load_dataset(saved(EVENTS), ColumnRoles(id="id")), "exact")
