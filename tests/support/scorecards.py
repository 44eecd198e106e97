"""Three parties whose columns add up to the log odds of a label, and a scorecard of them."""

import numpy as np
import pandas as pd
from scipy.special import expit

from ppdm.common.data.frames import table_from_frame
from ppdm.common.data.table import Table
from ppdm.common.model.scorecard import Scorecard
from ppdm.common.model.study_config import StudyConfig
from ppdm.mining.from_counts.scorecard import analyse
from ppdm.secure.accounting import rho_of
from tests.support.counter import Counter


def people(rows=4000, seed=0, *, shift=-1.0, classes=None):
    random = np.random.default_rng(seed)
    age, income, idle = random.normal(size=(3, rows))
    plan = random.choice(["basic", "plus", "<b>full"], rows)
    has_gap = random.random(rows) < 0.15
    claims = np.where(random.random(rows) < 0.8, 0, random.exponential(500, rows).round())
    log_odds = shift + age - income + (plan == "basic") + 1.5 * has_gap + (claims > 0)
    label = np.where(random.random(rows) < expit(log_odds), "yes", "no")
    if classes:
        label = pd.qcut(log_odds + random.logistic(size=rows) / 2, len(classes), classes).astype(
            str
        )
    return {
        "hospital": pd.DataFrame({"age": (50 + 10 * age).round(), "dead": label}),
        "insurer": pd.DataFrame(
            {
                "income": np.where(has_gap, np.nan, np.exp(10 + income / 2).round()),
                "plan": plan,
                "claims": claims,
            }
        ),
        "shop": pd.DataFrame({"idle": idle}),
    }


def pooled(parties):
    frames = [frame.add_prefix(f"{party}.") for party, frame in parties.items()]
    return Table(table_from_frame(pd.concat(frames, axis=1)))


def studied(parties, *, counter=None, **settings):
    """The counter, the analysis's result, and its model."""
    config = StudyConfig(name="s", label="dead", parties=tuple(parties), **settings)
    counter = Counter(parties, "dead", config, **(counter or {}))
    result = counter.run(analyse(counter.facts, rho_of(config.epsilon)))
    return counter, result, Scorecard.model_validate(result["scorecard"])
