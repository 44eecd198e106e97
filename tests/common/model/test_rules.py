import re
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest

from ppdm.common.data.disguise import Disguise, NumberDisguise
from ppdm.common.data.table import Categories, Numbers, Table
from ppdm.common.model.rules import branch_texts, rules_of
from ppdm.common.model.tree import Feature, Node, Split, Tree
from ppdm.common.model.units import in_real_units
from ppdm.measures.levels import levelled
from ppdm.mining.trees.study import grow_study_tree

LEAF = Node(people=1200, weights=(1, 3))


def chain(feature, *splits):
    """Each split sits on the last branch of the one before."""
    nodes = []
    for fields in splits:
        width = len(fields.get("groups", "ab"))
        children = tuple(range(len(nodes) + 1, len(nodes) + 1 + width))
        nodes += [LEAF.replace(split=Split(feature=0, children=children, **fields))]
        nodes += [LEAF] * (width - 1)
    return Tree(algorithm="cart", classes=("no", "yes"), features=(feature,), nodes=(*nodes, LEAF))


def texts(tree):
    return [" & ".join(rule.conditions) for rule in rules_of(tree)]


def number(**fields):
    return Feature(**{"column": "x", "kind": "number", "units": "real"} | fields)


def test_a_rule_is_one_line_with_merged_bounds():
    tree = chain(number(party="clinic"), {"threshold": 30.5}, {"threshold": 50.5})
    assert str(rules_of(tree)[1]) == "IF 30.5 < clinic.x <= 50.5 THEN yes (1,200 people, 75%)"
    assert branch_texts(tree)(2) == ["clinic.x <= 50.5", "clinic.x > 50.5"]
    assert str(rules_of(chain(number()))[0]) == "ALWAYS yes (1,200 people, 75%)"


@pytest.mark.parametrize(
    ("thresholds", "shown"),
    [
        ([27.318273645], ["27.31"]),
        ([2015.4999999999998], ["2015.5"]),
        ([12.345000000000002], ["12.345"]),
        ([183456.27182], ["183456.2"]),
        ([2.99997123456], ["2.999"]),
        ([-0.000012345678912], ["-1.235e-05"]),
        ([1.23451111111, 1.23453333333], ["1.23451", "1.23453"]),
        ([1.7e308], ["1.7e+308"]),
    ],
)
def test_digits(thresholds, shown):
    tree = chain(number(), *({"threshold": threshold} for threshold in thresholds))
    assert [text.split(" <= ")[1] for text in texts(tree)[:-1]] == shown


@pytest.mark.parametrize("scale", [0.01, 1, 300, 1e5])
def test_a_value_with_no_more_decimals_is_on_the_side_that_the_rule_says(scale):
    for cut in np.random.default_rng(0).normal(0, scale, 100).tolist():
        shown = texts(chain(number(), {"threshold": cut}))[0].split(" <= ")[1]
        step = Decimal(1).scaleb(Decimal(shown).as_tuple().exponent)
        assert float(shown) <= cut < float(Decimal(shown) + step)


def test_only_a_pure_leaf_is_written_as_100_percent():
    rule = rules_of(chain(number()))[0]
    endings = [str(replace(rule, confidence=share)).split()[-1] for share in (0.994, 0.999, 1)]
    assert endings == ["99%)", ">99%)", "100%)"]


def test_dates():
    days = (18262.5, 18300.25, 18300.75, 1e9)
    assert texts(chain(number(kind="date"), *({"threshold": day} for day in days)))[::2] == [
        "x <= 2020-01-01",
        "2020-02-08 06:00:00 < x <= 2020-02-08 18:00:00",
        "x > 1000000000",
    ]


def test_hidden_numbers_show_only_percentiles():
    cuts = ({"percentile": percentile} for percentile in (0.04, 11.2, 42.13, 42.31))
    assert texts(chain(number(units="hidden"), *cuts))[1::2] == [
        "0.04th percentile < x <= 11th percentile",
        "42.1st percentile < x <= 42.3rd percentile",
    ]


def test_gaps_are_stated_only_where_there_were_some():
    splits = {"threshold": 1.5, "missing": 1}, {"on_gap": True, "missing": 1}
    assert texts(chain(number(has_gaps=True), *splits)) == ["x <= 1.5", "x > 1.5", "x is missing"]
    assert texts(chain(number(has_gaps=True), splits[0]))[1] == "x > 1.5 or missing"
    assert texts(chain(number(), splits[0]))[1] == "x > 1.5"


def test_rare_values_and_odd_names():
    names = (("a, b", "c"), (), ("\x1b[2J",), ("d",))
    feature = Feature(column="job\n", kind="category", categories=names, pooled=1)
    assert texts(chain(feature, {"groups": ((0,), (1, 2), ()), "other": 2})) == [
        'job\\n in {"a, b", c}',
        "job\\n in {\\x1b[2J, (rare values)}",
        "job\\n = d",
    ]


def test_a_level_of_one_value_is_named_by_it():
    def shown(values, *thresholds):
        levels = levelled(Numbers(np.repeat(*np.array(values).T) * 1.0)).levels
        disguise = Disguise(numbers={"x": NumberDisguise()}).with_levels({"x": levels})
        disguised = disguise.numbers["x"].apply(np.array(thresholds, float)) + 1e-6
        tree = chain(number(party="a", units="released"), *({"threshold": t} for t in disguised))
        return texts(in_real_units(tree, "a", disguise))

    counts = [(0, 300), (1, 60), (2, 30), (3, 20), (4, 8), (9, 1)]
    assert shown(counts, 0, 1, 3) == ["a.x = 0", "a.x = 1", "1 < a.x <= 3", "a.x > 3"]
    assert shown([(0, 300), (1, 20)], 0) == ["a.x = 0", "a.x = 1"]
    assert shown([(-1, 2), (0, 300), (1, 20), (2, 1)], 0) == ["a.x <= 0", "a.x > 0"]


def test_long_lists_turn_round_or_are_cut_short():
    names = (*zip(f"n{i}" for i in range(30)), ())
    feature = Feature(column="job", kind="category", categories=names, pooled=30)
    tree = chain(feature, {"groups": (tuple(range(29)), (29, 30)), "other": 1})
    assert texts(tree) == ["job not in {n29, (rare values)}", "job in {n29, (rare values)}"]
    tree = chain(feature, {"groups": (tuple(range(12)), ()), "other": 1})
    assert "n11}" in texts(tree)[0]
    assert rules_of(tree, brief=True)[0].premise == "job in {n0, n1, n2, n3, n4, n5, ... 6 more}"


def holds(condition, row):
    """Read a condition as a person would."""
    name = re.search("size|count|colour", condition)[0]
    cell = row[name]
    if cell is None:
        return condition.endswith("missing")
    condition = condition.removesuffix(" or missing")
    if " is " in condition:
        return condition.endswith("known")
    if name == "colour":
        return (cell in re.findall(r"#\d+", condition)) != bool(re.search("!=|not in", condition))
    return eval(condition, {}, row)


@pytest.mark.parametrize("algorithm", ["cart", "c45", "id3"])
@pytest.mark.parametrize("seed", range(3))
def test_each_row_meets_the_text_of_its_own_rule_and_no_other(algorithm, seed):
    rng = np.random.default_rng(seed)
    size, count = rng.normal(size=700).round(2), rng.integers(0, 9, 700).astype(float)
    colour = rng.geometric(0.25, 700)
    label = Categories.of(map(str, (size + np.sin(count) + np.sin(colour * 2) > 0.3)))
    size[rng.random(700) < 0.1] = np.nan
    colours = [None if rng.random() < 0.1 else f"#{code}" for code in colour]
    table = Table(
        {"size": Numbers(size), "count": Numbers(count), "colour": Categories.of(colours)}
    )
    training = table.take(slice(500)), label.take(slice(500))
    tree = grow_study_tree(algorithm, *training, min_leaf=5, class_weights=np.ones(2))
    rules = rules_of(tree)
    assert len(rules) > 5
    for index, leaf in list(enumerate(tree.leaf_of(table)))[::4]:
        known = None if np.isnan(size[index]) else size[index]
        row = {"size": known, "count": count[index], "colour": colours[index]}
        assert [r.leaf for r in rules if all(holds(c, row) for c in r.conditions)] == [leaf]
