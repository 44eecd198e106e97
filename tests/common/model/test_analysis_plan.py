import tomllib

import numpy as np
import pytest

from ppdm.common.basics.errors import InputError
from ppdm.common.data.table import Categories, Numbers
from ppdm.common.model.study_config import StudyConfig

BASE = {"name": "s", "label": "dead", "parties": ["h", "i"], "classifiers": ["scorecard"]}


def config_of(text):
    return StudyConfig.from_file(BASE | tomllib.loads(text), "study.toml")


def test_a_study_file_survives_being_sent():
    config = config_of(
        """
        event = 1
        time = "days"
        describe = "h.age"
        hazard_ratios = ["h.age", "i.plan"]
        [bands]
        h.age = [50, 65]
        "i.plan" = ["basic", true]
        [cohort]
        h.seen = { min = 2020-01-01, max = 2020-01-31 }
        "i.plan" = "basic"
        """
    )
    assert config == StudyConfig.from_json(config.model_dump_json(), "terms")
    assert (config.event, config.time_at("h")) == ("1", "h.days")
    assert config.bands == {"h.age": (50, 65), "i.plan": ("basic", "true")}
    assert config.counted_columns == ("h.age", "i.plan")
    assert config.named_columns == ("h.age", "i.plan", "h.seen")


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("epsilon = 0", "epsilon"),
        ("describe = ['age']", "PARTY.COLUMN"),
        ("describe = ['h.dead']", "is the label"),
        ("time = 'days'\nhazard_ratios = ['h.days']", "is the follow-up time"),
        ("describe = ['h.age', 'h.age']", "twice"),
        ("describe = ['h.age']\nodds_ratios = ['h.Age']", "Spell it one way"),
        ("hazard_ratios = ['h.age']", "follow-up time"),
        ("linear = ['h.age']", "not among"),
        ("odds_ratios = 'h.a'\nlinear = 'h.a'\nreference = {'h.a' = 1}", "no reference"),
        ("bands = {'h.age' = 4}", "a list"),
        ("cohort = {'h.age' = {from = 4}}", "min = 50"),
        ("cohort = {'h.age' = {min = 4, max = 3}}", "above its max"),
        ("sites = {x = ['n']}", "no party 'x'"),
        ("sites = {h = ['n', 'i']}", "also among the parties"),
    ],
)
def test_a_mistake_is_named(text, says):
    with pytest.raises(InputError, match=says):
        config_of(text)


@pytest.mark.parametrize(
    ("text", "kind", "says"),
    [
        ("bands = {'h.a' = [65, 50]}", "number", "must rise"),
        ("bands = {'h.a' = ['low']}", "number", "as numbers"),
        ("bands = {'h.a' = [50]}", "date", "as dates"),
        ("cohort = {'h.a' = {min = 1}}", "category", "needs numbers"),
        ("odds_ratios = 'h.a'\nlinear = 'h.a'", "category", "needs numbers"),
    ],
)
def test_a_key_must_fit_its_columns_kind(text, kind, says):
    assert says in config_of(text).misfit("h.a", kind)


@pytest.mark.parametrize(
    ("condition", "column", "inside"),
    [
        ("{min = 0, max = 2}", Numbers(np.array([-1, 0, 2, 2.5, np.nan])), [1, 2]),
        ("{max = 1970-01-03}", Numbers(np.array([-1, 2.5, 3, np.nan]), is_date=True), [0, 1]),
        ("[0, 3]", Numbers(np.array([0, 1, 3, np.nan])), [0, 2]),
        ("['a', 1]", Categories.of(["a", "b", None, "1"]), [0, 3]),
    ],
)
def test_who_is_in_a_cohort(condition, column, inside):
    config = config_of(f"cohort = {{'h.a' = {condition}}}")
    assert config.misfit("h.a", column.kind) is None
    assert np.flatnonzero(config.in_cohort("h.a", column)).tolist() == inside
