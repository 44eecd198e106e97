"""Cohorts to count in memory, and what statsmodels makes of their pooled rows."""

import numpy as np
import pandas as pd
from scipy.special import expit

from ppdm.common.data.frames import table_from_frame
from ppdm.common.model.study_config import StudyConfig
from ppdm.mining.from_counts.tabulation.counting import analyse
from ppdm.secure.accounting import rho_of
from tests.support.counter import Counter

EXACT = 1e9
COVARIATES = ["a.age", "b.plan", "a.smoker", "b.doses"]
BANDS = {"a.age": [50, 60, 70], "b.plan": ["basic", "plus", "full"], "b.doses": [1, 4]}
BANDS["a.smoker"] = ["no", "yes"]


def simulated(people, seed=0):
    """Confounded covariates, a death in some time, and follow-up that ends at five years."""
    random = np.random.default_rng(seed)
    age = random.normal(60, 12, people).round()
    plan = np.digitize((age - 60) / 24 + random.normal(size=people), [-0.1, 0.8])
    smoker = random.random(people) < expit(-0.3 - 0.5 * plan)
    doses = random.poisson(np.exp(0.5 + (age - 60) / 40 + random.normal(0, 0.7, people)))
    hazard = np.exp(-8.2 + (age - 60) / 30 - 0.3 * plan + 0.6 * smoker + 0.06 * doses.clip(0, 12))
    death, end = random.exponential(1 / hazard), random.uniform(0, 7000, people).clip(0, 1826)
    return pd.DataFrame(
        {
            "age": age,
            "plan": np.take(BANDS["b.plan"], plan),
            "smoker": np.take(BANDS["a.smoker"], smoker.astype(int)),
            "doses": doses,
            "days": np.ceil(np.minimum(death, end)),
            "dead": (death < end).astype(int),
        }
    )


def parties_of(frame, config):
    """Party a holds the label, the time and what the study file says. Party b has the rest."""
    at_b = [name[2:] for name in config.named_columns if name.startswith("b.")]
    return {"a": frame.drop(columns=at_b), "b": frame[at_b or [config.label]]}


def counted(frame, label="dead", seed=0, **keys):
    """The Counter, with the study's keys of report.json as its `result`."""
    config = StudyConfig(name="s", label=label, parties=["a", "b"], classifiers=[], **keys)
    table = table_from_frame(frame) if config.cohort else {}
    inside = [config.in_cohort(name, table[name[2:]]) for name in config.cohort]
    cohort = np.all(inside, axis=0) if inside else None
    counter = Counter(parties_of(frame, config), label, config, seed=seed, cohort=cohort)
    counter.run(analysis(counter.facts))
    return counter


def analysis(facts):
    return analyse(facts, rho_of(facts.config.epsilon))


def levels_of(frame, result, name):
    """Each row's level, by the bands that the study used."""
    bands = result["noisy_tables"].variables[name].bands
    return np.take(bands.names, bands.codes(table_from_frame(frame[[name[2:]]])[name[2:]]))


def pooled_fit(frame, result, kind, label="dead", time="days"):
    """The coefficient and standard error of each ratio that the result lists."""
    from statsmodels.duration.hazard_regression import PHReg
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    ratios, design = result[f"{kind}_ratios"], {}
    for name, ratio in {f"{r.party}.{r.column}": r for r in reversed(ratios)}.items():
        if ratio.level == "per unit":
            cells = frame[ratio.column]
            design[name, ratio.level] = cells.fillna(cells.mean())
            design |= {(name, "(missing)"): cells.isna()} if cells.isna().any() else {}
        else:
            levels = levels_of(frame, result, name)
            design |= {(name, each): levels == each for each in {*levels} - {ratio.reference}}
    x = np.column_stack([*design.values()]).astype(float)
    is_event = (frame[label].astype(str) == result[f"{kind}_model"].outcome).to_numpy(float)
    if kind == "odds":
        fit = GLM(is_event, np.c_[x, np.ones(len(x))], Binomial()).fit()
    else:
        fit = PHReg(frame[time].to_numpy(float), x, is_event, ties="efron").fit()
    places = [[*design].index((f"{r.party}.{r.column}", r.level)) for r in ratios]
    return fit.params[places], fit.bse[places]


def logs_of(result, kind):
    """A row for each ratio: its logarithm and those of its interval's ends, or NaN."""
    rows = [[r.ratio, *r.interval] if r.ratio else [np.nan] * 3 for r in result[f"{kind}_ratios"]]
    return np.log(rows)


def kaplan_meier(times, is_event, at):
    from statsmodels.duration.survfunc import SurvfuncRight

    fit = SurvfuncRight(np.asarray(times, float), np.asarray(is_event, float))
    return np.append(1, fit.surv_prob)[np.searchsorted(fit.surv_times, at, "right")]
