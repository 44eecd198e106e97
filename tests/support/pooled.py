"""What someone who held every party's table could work out, with none of ppdm's measures."""

import numpy as np
import pandas as pd

import ppdm
from tests.support.attacks import bayes, log_likelihoods, sinkhorn


class Pooled:
    """`folders` has each party's output folder, and `tables` its true table."""

    def __init__(self, tables, folders, report, id, label):
        self.label, self.parties = label, report["parties"]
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
        return np.log(chances.diagonal() / chances.mean(axis=1))
