"""How much of pooling's gain a private study keeps, on rows that the study never saw.

    python -m benchmarks.scorecard DATA_FOLDER [--tables reported|tuning|many] [--deals 5]

Each deal gives the columns to three parties at random, and the label to the first. A fifth of the
rows stay out of the study. Alone is the holder's own model and pooled is gradient boosting on
every column, both from the study's training rows.
"""

import argparse
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from ppdm.common.data.frames import table_from_frame
from ppdm.common.data.table import Table
from ppdm.common.model.scorecard import OthersPoints, Scorecard, by_class, codes_in
from ppdm.common.model.study_config import StudyConfig
from ppdm.measures.utility.performance import macro_auc
from ppdm.measures.utility.risk_scores import exact_table, risk_scores
from ppdm.mining.from_counts.scorecard import analyse
from ppdm.mining.from_counts.scorecard.boosted import Boosted
from ppdm.mining.from_counts.scorecard.combined import combine
from ppdm.secure.accounting import rho_of
from tests.support.counter import Counter

PARTIES = ("holder", "second", "third")
MOST_ROWS = 50_000
CACHE = Path(tempfile.gettempdir()) / "ppdm-scorecard-benchmark"

# For each table: how its label is made two classes, if it must be.
TUNING = {
    **dict.fromkeys(("credit", "diabetes", "retinopathy", "attrition", "benefits")),
    **dict.fromkeys(("bankruptcy", "rotterdam")),
    "abalone": lambda sex: sex == "I",
    "wine-quality": lambda quality: quality >= 6,
}
REPORTED = {
    **dict.fromkeys(("adult", "census-income", "coil2000", "lending-club", "telco-churn")),
    **dict.fromkeys(("nwtco", "gbsg")),
    "optdigits": lambda digit: digit >= 5,
    "vehicle": lambda kind: kind.isin(["opel", "saab"]),
    "student": lambda grade: grade >= 12,
    "absenteeism": lambda hours: hours > 3,
    "kddcup": lambda kind: kind.str.startswith("normal"),
    **dict.fromkeys(("heart", "heart-failure")),
}
MANY = dict.fromkeys(("optdigits", "vehicle", "dermatology", "abalone", "wine-quality"))
NO_FEATURES = {
    "rotterdam": ["pid", "dtime", "recur", "rtime"],
    "gbsg": ["pid", "rfstime"],
    "nwtco": ["seqno", "edrel", "in.subcohort"],
    "heart-failure": ["time"],
    "census-income": ["instance_weight"],
}


def read(folder, name, to_two_classes):
    path = next(folder.glob(f"{name}.csv*"))
    frame = pd.read_csv(path, keep_default_na=False, na_values=[""])
    frame = frame.drop(columns=NO_FEATURES.get(name, []))
    label = frame.pop(frame.columns[-1])
    return frame, (to_two_classes(label) if to_two_classes else label).astype(str)


@dataclass
class Deal:
    name: str
    seed: int
    parties: dict
    fresh: Table
    fresh_label: np.ndarray

    @classmethod
    def of(cls, name, frame, label, seed):
        random = np.random.default_rng(seed)
        rows = random.permutation(len(frame))[:MOST_ROWS]
        fresh, study = np.split(rows, [len(rows) // 5])
        fresh = fresh[label.iloc[fresh].isin(label.iloc[study]).to_numpy()]
        table, columns = (
            table_from_frame(frame.assign(label=label)),
            random.permutation(frame.columns),
        )
        dealt = {party: list(columns[place::3]) for place, party in enumerate(PARTIES)}
        dealt["holder"].append("label")
        parties = {party: table.select(own).take(study) for party, own in dealt.items()}
        named = {f"{party}.{column}": table[column] for party in dealt for column in dealt[party]}
        return cls(name, seed, parties, Table(named).take(fresh), label.to_numpy()[fresh])

    def boosted(self, whose, table, truth, outcomes):
        path = CACHE / f"{self.name}-{self.seed}-{whose}-{'-'.join(map(str, outcomes))}.json"
        if not path.exists():
            CACHE.mkdir(exist_ok=True)
            path.write_text(
                Boosted.fit(table, truth, outcomes, trees_only=whose == "all").model_dump_json()
            )
        return Boosted.model_validate_json(path.read_text())

    def measure(self, epsilon):
        config = StudyConfig(name="benchmark", label="label", parties=PARTIES, epsilon=epsilon)
        counter = Counter(
            self.parties, "label", config, seed=f"{self.name} {self.seed}", split_seed=self.seed
        )
        result = counter.run(analyse(counter.facts, rho_of(epsilon)))
        assert counter.rho <= rho_of(epsilon)
        card = Scorecard.model_validate(result["scorecard"])
        outcomes = card.outcomes
        tables = counter.tables
        truth = tables["holder"]["label"].codes_in(card.classes)
        pooled = Table(
            {f"{p}.{c}": tables[p][c] for p in tables for c in tables[p] if c != "label"}
        )
        own = pooled.select(name for name in pooled if name.startswith("holder."))
        training = ~counter.is_test
        alone, pooled = (
            self.boosted(whose, table.take(training), truth[training], outcomes)
            for whose, table in (("own", own), ("all", pooled))
        )
        others = [OthersPoints.model_validate(each) for each in result["others_points"]]
        tested = own.take(~training)
        model = combine(alone, outcomes, others, tested, truth[~training], codes_in(tested))

        fresh, codes = self.fresh, codes_in(self.fresh)
        totals = card.points(codes, fresh.rows)
        predicted = {
            "alone": model.probabilities_alone(fresh),
            "pooled": by_class(expit(pooled.log_odds(fresh)), outcomes[0]),
            "scorecard": card.probabilities_of(totals),
            "combined": model.probabilities(
                fresh, totals - card.points(codes, fresh.rows, "holder")
            ),
        }
        truth = np.searchsorted(card.classes, self.fresh_label)
        found = {name: macro_auc(truth, each) for name, each in predicted.items()}
        reported = result["models"]["scorecard"].get("on_original", {})
        for name, scores in (("scorecard", reported), ("combined", dict(model.scores))):
            if scores.get("auc") is not None:
                low, high = scores["auc_ci"]
                found[f"{name} error"] = scores["auc"] - found[name]
                found[f"{name} covered"] = float(low <= found[name] <= high)
            if len(outcomes) == 1:
                exact = exact_table(truth == outcomes[0], predicted[name][:, outcomes[0]])
                found[f"{name} slope"] = risk_scores(*exact).calibration_slope
        worse = found["combined"] - found["alone"]
        return {"table": self.name, "people": counter.facts.people, **found, "worst": worse}


def summary(runs):
    runs = pd.DataFrame(runs)
    by_table = runs.groupby("table", sort=False)
    table = by_table.mean().assign(worst=by_table["worst"].min())
    table.loc["mean"] = table.mean()
    for name in ("scorecard", "combined"):
        table[f"{name} share"] = (table[name] - table["alone"]) / (table["pooled"] - table["alone"])
    return table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", choices=["reported", "tuning", "many"], default="reported")
    parser.add_argument("--deals", type=int, default=5)
    parser.add_argument("--epsilon", type=float, nargs="+", default=[4, 1])
    options = parser.parse_args()
    runs = {epsilon: [] for epsilon in options.epsilon}
    for name, how in {"reported": REPORTED, "tuning": TUNING, "many": MANY}[options.tables].items():
        frame, label = read(options.folder, name, how)
        for seed in range(options.deals):
            deal = Deal.of(f"{name}-{label.nunique()}", frame, label, seed)
            for epsilon, found in runs.items():
                found.append(deal.measure(epsilon))
    for epsilon, found in runs.items():
        print(f"\nEpsilon {epsilon:g}\n{summary(found).round(3).to_string()}")


if __name__ == "__main__":
    main()
