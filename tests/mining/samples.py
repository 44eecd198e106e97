"""Tables that the mining tests share."""

from functools import cache

import numpy as np
import pandas as pd

from ppdm.common.data.frames import categories_from, table_from_frame
from ppdm.common.data.split import held_out
from ppdm.common.data.table import Categories, Numbers, Table
from ppdm.common.model.study_config import MiningSettings
from ppdm.mining.training import train


@cache
def dataset(shared, name):
    """The features and the label, which is the last column."""
    (path,) = (shared / "data").glob(f"{name}.csv*")
    frame = pd.read_csv(path, keep_default_na=False, na_values=[""])
    return table_from_frame(frame.iloc[:, :-1]), categories_from(frame.iloc[:, -1])


def coded(codes, prefix="c"):
    codes = np.asarray(codes, np.int32)
    return Categories(codes, tuple(f"{prefix}{code:05}" for code in range(codes.max() + 1)))


def people(rows=300, *, classes=2, seed=0, junk=2):
    """A telling number and a telling category, with missing values, beside columns of noise."""
    rng = np.random.default_rng(seed)
    label = rng.permutation(np.arange(rows) % classes)
    size = 2.5 * label + rng.normal(size=rows)
    colour = np.where(rng.random(rows) < 0.7, label, rng.integers(classes + 1, size=rows))
    size[rng.random(rows) < 0.05] = np.nan
    colour[rng.random(rows) < 0.05] = -1
    noise = {f"junk {i}": Numbers(rng.normal(size=rows)) for i in range(junk)}
    return Table({"size": Numbers(size), "colour": coded(colour), **noise}), coded(label, "y")


def accuracy(model, features, label):
    return np.mean(model.probabilities(features).argmax(axis=1) == label.codes)


def held_out_accuracies(features, label, **settings):
    is_test = held_out(label, 0.3)
    trained = train(features.take(~is_test), label.take(~is_test), MiningSettings(**settings))
    return {
        name: accuracy(model, features.take(is_test), label.take(is_test))
        for name, model in trained.models.items()
    }


def _changed(rows=40, label=None, only=False, **columns):
    features, usual = people(rows)
    table = Table(columns, rows) if only else features.updated(columns)
    return table, usual if label is None else Categories(np.int32(label), ("a", "b", "c"))


_DEAD = {
    "empty": Numbers(np.full(40, np.nan)),
    "blank": Categories.of([None] * 40),
    "zero": Numbers(np.zeros(40)),
    "same": Categories.of(["x"] * 40),
}
ODD_TABLES = {
    "one class": lambda: _changed(label=[1] * 40),
    "an absent class": lambda: _changed(label=[0, 2] * 20),
    "a class of one": lambda: _changed(label=[0, 2] * 19 + [0, 1]),
    "a row for each class": lambda: _changed(3, label=[0, 1, 2]),
    "one row": lambda: _changed(1, label=[2]),
    "dead columns": lambda: _changed(**_DEAD),
    "only dead columns": lambda: _changed(only=True, **_DEAD),
    "no columns": lambda: _changed(only=True),
    "no signal at all": lambda: _changed(label=[0, 1] * 20, only=True, x=coded([0, 0, 1, 1] * 10)),
    "extreme numbers": lambda: _changed(
        huge=Numbers(np.linspace(-1, 1, 40) * 1e308), tiny=Numbers(np.arange(40) * 1e-310)
    ),
}
