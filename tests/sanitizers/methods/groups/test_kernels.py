"""The compiled loops against slow, obvious versions."""

import numpy as np
import pandas as pd
import pytest

from tests.sanitizers.frames import perturbed


def as_sets(groups):
    return {frozenset(np.flatnonzero(groups == group)) for group in np.unique(groups)}


def slow_mondrian(frame, rows, k):
    part = frame.iloc[rows]
    numbers = frame.select_dtypes("number")
    widths = (part[numbers.columns].max() - part[numbers.columns].min()) / np.ptp(numbers, axis=0)
    for name in frame.columns.difference(numbers.columns):
        widths[name] = (part[name].nunique() - 1) / (frame[name].nunique() - 1)
    for name in widths.sort_values(ascending=False, kind="stable").index:
        values = part[name].to_numpy()
        if name in numbers:
            median = np.sort(values)[len(values) // 2]
            left = (
                values <= median
                if (values > median).sum() > (values < median).sum()
                else values < median
            )
        else:
            left, right = np.zeros((2, len(rows)), bool)
            for value in (
                part[name]
                .value_counts()
                .sort_index()
                .sort_values(ascending=False, kind="stable")
                .index
            ):
                (left if left.sum() <= right.sum() else right)[values == value] = True
        if k <= left.sum() <= len(rows) - k:
            return slow_mondrian(frame, rows[left], k) | slow_mondrian(frame, rows[~left], k)
    return {frozenset(rows)}


@pytest.mark.parametrize("seed", range(4))
def test_mondrian(seed):
    rng = np.random.default_rng(seed)
    # Ranges that are powers of two keep ties between widths exact in single precision.
    frame = pd.DataFrame({"a": rng.integers(0, 9, 150), "b": rng.integers(0, 1025, 150)})
    frame.iloc[:2] = [[0, 0], [8, 1024]]
    frame["c"] = rng.choice(list("pqrstu"), 150)
    groups = perturbed(frame, "mondrian", k=2 + seed)[1]
    assert as_sets(groups) == slow_mondrian(frame, np.arange(150), 2 + seed)


def slow_microaggregation(frame, k, algorithm):
    numbers = frame.drop(columns="c").to_numpy()
    numbers, words = numbers / numbers.std(axis=0), frame["c"].to_numpy()
    left, groups = np.arange(len(frame)), []

    def distances(point, word):
        return ((numbers[left] - point) ** 2).sum(axis=1) + 2 * (words[left] != word)

    seed = None
    while len(left) >= 2 * k:
        if algorithm == "mdav" and len(groups) % 2:
            seed = left[distances(numbers[seed], words[seed]).argmax()]
        else:
            seed = left[distances(numbers[left].mean(axis=0), frame["c"].mode()[0]).argmax()]
        groups.append(left[np.argsort(distances(numbers[seed], words[seed]))[:k]])
        left = np.setdiff1d(left, groups[-1])
    return set(map(frozenset, [*groups, left]))


@pytest.mark.parametrize("algorithm", ["cbfs", "mdav"])
@pytest.mark.parametrize(("rows", "width", "k"), [(50, 1, 3), (203, 6, 4), (1100, 9, 70)])
def test_microaggregation(algorithm, rows, width, k):
    rng = np.random.default_rng(rows)
    frame = pd.DataFrame(rng.normal(size=(rows, width))).assign(c=rng.choice(list("ppqr"), rows))
    groups = perturbed(frame, "microaggregation", k=k, algorithm=algorithm)[1]
    assert as_sets(groups) == slow_microaggregation(frame, k, algorithm)
