"""Odds ratios from planned tables, against statsmodels on the pooled rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from ppdm.common.data.table import Categories, Numbers
from ppdm.common.model.count_answers import CrossTable
from ppdm.common.model.study_config import StudyConfig
from ppdm.common.protocol.tabulation import OUTCOME, Bands, Tabulation
from ppdm.measures.named_bands import named_bands
from ppdm.server.steps.odds_ratios import odds_ratios, too_telling
from ppdm.server.steps.tabulation_plans import plan_tabulation
from tests.support.pooled_fits import pooled_logistic


def counted(frame, covariates, label):
    """The study's plan, its covariates' bands, and the tables that it would count."""
    banded = {
        f"p.{name}": named_bands(
            Numbers(cells.to_numpy(float))
            if cells.dtype.kind in "if"
            else Categories.of(cells.astype(object).where(cells.notna(), None)),
            10,
        )
        for name, cells in frame[covariates].items()
    }
    config = StudyConfig(
        name="s", label=label, parties=["p"], classifiers=[], odds_ratios=[*banded]
    )
    widths = {name: len(each.names) for name, each in banded.items()}
    tabulation = Tabulation(config, plan_tabulation(config, widths, ["p"], len(frame)), len(frame))
    codes = {name: each.codes for name, each in banded.items()}
    codes[OUTCOME] = (frame[label] == frame[label].value_counts().idxmin()).to_numpy(int)
    margins = {}
    for query in tabulation.margins():
        margins[tuple(map(tabulation.variables.index, query.columns))] = np.zeros(query.shape, int)
        np.add.at([*margins.values()][-1], tuple(codes[name] for name in query.columns), 1)
    bands = {name: Bands(names=b.names, reference=b.reference) for name, b in banded.items()}
    return tabulation, bands, margins


def fit(frame, covariates, label="y"):
    return odds_ratios(*counted(frame, covariates, label)[1:], 10)


def people(rows=600):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.choice([*"abc"], rows, p=[0.5, 0.3, 0.2]) for name in "uvwxz"})
    return frame.assign(y=rng.random(rows) < expit((frame["u"] == "b") - 1.2))


@pytest.mark.parametrize(
    ("file", "label", "covariates"),
    [
        ("diabetes.csv", "class", "preg plas pres skin insu mass pedi age"),
        ("credit.csv", "class", "A1 A3 A8 A9 A10 A12 A15"),
        ("adult.csv.gz", "income", "age education-num marital-status race sex hours-per-week"),
    ],
)
def test_the_fit_is_the_pooled_one(shared, file, label, covariates):
    frame = pd.read_csv(shared / "data" / file)
    ratios, warnings = fit(frame, covariates.split(), label)
    expected, errors = pooled_logistic(frame, covariates.split(), label)
    found = np.log([[ratio.odds_ratio, *ratio.odds_ratio_ci] for ratio in ratios])
    apart = (np.abs(found[:, 0] - expected) / errors).max()
    errors_apart = np.abs((found[:, 2] - found[:, 1]) / 3.92 / errors - 1).max()
    print(f"{file}: coefficients {apart:.2f} SE, standard errors {errors_apart:.1%}")
    assert not warnings and apart < 0.5 and errors_apart < 0.05


@pytest.mark.parametrize("rows", [100, 250, 600])
def test_the_counts_charged_are_the_rank_of_the_tables(rows):
    tabulation, _, margins = counted(people(rows), [*"uvwxz"], "y")
    shape = tabulation.shape(tabulation.variables)
    cells = np.indices(shape).reshape(len(shape), -1)
    sums = [np.eye(t.size)[np.ravel_multi_index(cells[[*a]], t.shape)] for a, t in margins.items()]
    free = np.linalg.matrix_rank(np.hstack(sums)) - 1 - sum(width - 1 for width in shape)
    assert tabulation.exact_counts() == free <= rows


def test_separation_and_a_thin_band_leave_the_other_ratios():
    frame = people()
    frame.loc[frame["v"] == "c", "y"] = False
    frame.loc[:3, "u"] = None
    ratios, warnings = fit(frame, ["u", "v"])
    assert [r.level for r in ratios if r.odds_ratio is None] == ["(missing)", "c"]
    assert len(warnings) == 2 and "thin band" in warnings[0] and "separation" in warnings[1]
    expected, errors = pooled_logistic(frame[4:][frame["v"][4:] != "c"], ["u", "v"], "y")
    shown = np.log([ratio.odds_ratio for ratio in ratios if ratio.odds_ratio])
    assert (np.abs(shown - expected) / errors).max() < 0.2


def test_a_covariate_that_repeats_another_has_no_ratio():
    ratios, warnings = fit(people().assign(v=lambda frame: frame["u"]), ["u", "v", "w"])
    assert [ratio.column for ratio in ratios if ratio.odds_ratio] == ["w", "w"]
    assert "repeats other covariates" in warnings[0]


def test_covariates_that_decide_the_label_together_have_no_ratios():
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (400, 3)), columns=[*"uvw"])
    ratios, warnings = fit(frame.assign(y=frame.sum(axis=1) >= 2), [*"uvw"])
    assert not any(ratio.odds_ratio for ratio in ratios) and "separation" in warnings[0]


def test_ratios_are_withheld_where_few_counts_are_unknown_beside_a_hidden_cell():
    def table(*columns, corner):
        counts, levels = [[corner, 20], [20, 20]], [["0", "1"]] * 2
        return CrossTable(columns=columns, levels=levels, counts=counts, hidden_under=10)

    hidden, whole = table("a", "b", corner=None), table("y", "a", corner=20)
    widths = {"a": 2, "b": 2, "c": 3}
    assert too_telling([hidden], widths, "y") == too_telling([whole], widths, "y") == set()
    assert too_telling([hidden, whole], widths, "y") == {"a"}
    assert too_telling([table("b", "y", corner=None)], widths, "y") == {"b"}
    assert too_telling([hidden], {"a": 2, "b": 2}, "y") == {"a", "b"}


def has_another_value(sizes, cases, rng):
    """Whether other counts, with another last cell of a 4 by 3 table, give the same report: that
    table as it is shown, the head count, the number of cases, and both columns' ratios."""
    bands = {f"p.{n}": Bands(names=[*"0123"[:n]], reference=0) for n in (4, 3)}

    def ratios(n, y):
        return odds_ratios(bands, {(0, 1, 2): np.reshape([n - y, y], (2, 4, 3))}, 10)[0]

    logs = np.log([ratio.odds_ratio_ci for ratio in ratios(sizes, cases)])
    shown, shown_errors = logs.mean(axis=1), (logs[:, 1] - logs[:, 0]) / 3.919928
    design = np.column_stack(
        [np.ones(12), np.eye(4).repeat(3, axis=0)[:, 1:], np.tile(np.eye(3), (4, 1))[:, 1:]]
    )
    best = np.array([[sizes, cases]])
    for _ in range(60):  # Move a few people at a time, and keep the closest fits.
        moves = np.eye(12, dtype=int)[rng.integers(0, 12, (2, 2, 4000, 2))]
        tried = best[rng.integers(0, len(best), 4000)] + (moves[0] - moves[1]).sum(axis=0)
        n, y = tried[:, 0], tried[:, 1]
        fits = (np.round(n / 5) == np.round(sizes / 5))[:, :-1].all(axis=1) & (n[:, -1] < 10)
        tried = np.unique(
            tried[fits & (n[:, -1] != sizes[-1]) & ((y >= 0) & (y <= n)).all(axis=1)], axis=0
        )
        n, y, estimates = tried[:, 0], tried[:, 1], np.zeros((len(tried), 6))
        for _ in range(5):
            risk = expit(estimates @ design.T)
            covariance = np.linalg.inv((design.T * (n * risk * (1 - risk))[:, None]) @ design)
            estimates += np.einsum("nij,nj->ni", covariance, (y - n * risk) @ design)
        errors = np.sqrt(np.einsum("nii->ni", covariance)[:, 1:])
        apart = [
            10 * (estimates[:, 1:] - shown) / shown_errors,
            101 * np.log(errors / shown_errors),
        ]
        best = tried[np.argsort(np.abs(apart).max(axis=(0, 2)))[:50]]
        if ratios(*best[0]) == ratios(sizes, cases):
            return True
    return False


@pytest.mark.parametrize(
    "seed", [0, 1, 2, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(3, 30))]
)
def test_the_ratios_do_not_settle_a_hidden_cell_of_the_smallest_model_that_is_shown(seed):
    rng = np.random.default_rng(seed)
    sizes = np.append(rng.integers(13, 60, 11), rng.integers(0, 10))
    assert has_another_value(sizes, rng.binomial(sizes, rng.uniform(0.3, 0.6, 12)), rng)
