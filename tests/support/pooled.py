"""What someone who held every party's table could work out, with none of ppdm's measures."""

import numpy as np
import pandas as pd

import ppdm
from tests.support.attacks import bayes, log_likelihoods, sinkhorn


class Pooled:
    """`folders` has each party's output folder, and `tables` its true table."""

    def __init__(self, tables, folders, report, id, label):
        self.label, self.parties = label, report["parties"]
        self.ceiling = report["joint_risk"]["max_risk"] or np.inf
        self.released = {
            party: pd.read_parquet(folders[party] / "released.parquet").set_index(id).sort_index()
            for party in tables
        }
        self.true = {
            party: table.set_index(table[id].astype(str))
            .loc[self.released[party].index.astype(str)]
            .filter(self.released[party].columns)
            for party, table in tables.items()
        }

    def likelihoods(self, party, released):
        own = self.parties[party]
        return log_likelihoods(
            self.true[party], released, own["method"], own["settings"], self.label
        )

    def attacked(self):
        """The shares linked by Bayes' rule, and by one-to-one matching."""
        scores = sum(self.likelihoods(party, own) for party, own in self.released.items())
        return bayes(scores).mean(), sinkhorn(scores).mean()

    def bound(self, copies):
        """The meta-converse over fresh releases of everyone, for a study with one label holder."""
        scores = np.concatenate(
            [
                sum(self._scores(party, (copy, i)) for i, party in enumerate(self.true))
                for copy in range(copies)
            ]
        )
        people = len(scores) // copies
        weights = np.exp(-np.sort(scores)[::-1]) / len(scores)
        return np.mean(np.cumsum(weights) <= 1 / people)

    def _scores(self, party, seed):
        true, own = self.true[party], self.parties[party]
        fresh = true
        if own["released_columns"]:
            label = self.label if self.label in true else None
            seed = int(np.random.default_rng(seed).integers(2**31))
            fresh = ppdm.sanitize(
                true, own["method"], label=label, seed=seed, **own["settings"]
            ).table
        chances = np.exp(self.likelihoods(party, fresh))
        return np.log(chances.diagonal() / chances.mean(axis=1) / self._room(true))

    def _room(self, true):
        """How much more weight a small study's Q gives each person's pattern of missing cells."""
        classes = true[self.label] if self.label in true else pd.Series(0, true.index)
        of_class = classes.groupby(classes).transform("size")
        sizes = classes.groupby([classes, *(true[name].isna() for name in true)]).transform("size")
        least = min(4 / (self.ceiling * len(true)), 0.5)
        room = (least * of_class / sizes).clip(lower=1).where((sizes >= 4) & (of_class <= 512), 1)
        return (room / room.groupby(classes).transform("mean")).to_numpy()
