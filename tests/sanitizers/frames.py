"""Run a method on a DataFrame, and count its guarantee with pandas alone."""

import numpy as np
import pandas as pd

from ppdm.common.data.dataset import Dataset
from ppdm.common.data.frames import categories_from, frame_from_table, table_from_frame
from ppdm.sanitizers.registry import sanitizer_for


def people(rows=400, seed=0, missing=0.0):
    """Correlated numbers, categories, and a label `y` with three classes that depends on them."""
    rng = np.random.default_rng(seed)
    age = rng.normal(45, 12, rows)
    pay = 900 * age + rng.lognormal(9, 0.6, rows)
    frame = pd.DataFrame(
        {
            "age": age,
            "town": rng.choice(["Ash", "Elm", "Oak", "Yew"], rows, p=[0.4, 0.3, 0.2, 0.1]),
            "pay": pay,
            "weight": rng.normal(75, 10, rows) - 0.3 * age,
            "job": np.where(age + rng.normal(0, 8, rows) > 45, "lead", "crew"),
            "visits": rng.poisson(20, rows).astype(float),
        }
    )
    frame = frame.mask(rng.random(frame.shape) < missing)
    return frame.assign(
        y=np.array(list("abc"))[np.digitize(age + rng.normal(0, 12, rows), [38, 52])]
    )


def dataset_of(frame, label="y", sensitive=()):
    if label not in frame:
        return Dataset(table_from_frame(frame), sensitive=tuple(sensitive))
    features = table_from_frame(frame.drop(columns=label))
    return Dataset(features, label, categories_from(frame[label]), tuple(sensitive))


def plain(table):
    frame = frame_from_table(table)
    return frame.astype(dict.fromkeys(table.categories, "str"))


def perturbed(frame, method, *, label="y", sensitive=(), **settings):
    """The changed frame with its label, and each row's group."""
    dataset = dataset_of(frame, label, sensitive)
    # Not the seed of `people`, or the noise would repeat the data.
    result = sanitizer_for(method, settings).perturb(dataset, np.random.default_rng(1234))
    return plain(dataset.labelled(result.table)), result.groups


def classes_of(frame, columns):
    return frame.groupby(list(columns), dropna=False, observed=True).ngroup()


def counted_k(frame, columns):
    return classes_of(frame, columns).value_counts().min()


def shares_of(frame, columns, protected):
    """A row for each class, and a column for each value of the protected column."""
    return pd.crosstab(classes_of(frame, columns), frame[protected], normalize="index")


def counted_l(frame, columns, protected):
    return frame[protected].groupby(classes_of(frame, columns)).nunique().min()


def counted_entropy_l(frame, columns, protected):
    shares = shares_of(frame, columns, protected)
    return np.exp(-(shares * np.log(shares.where(shares > 0, 1))).sum(axis=1)).min()


def counted_t(frame, columns, protected):
    overall = frame[protected].value_counts(normalize=True)
    return (shares_of(frame, columns, protected) - overall).abs().sum(axis=1).max() / 2
