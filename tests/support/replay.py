"""Record a real private study, and run it again on other data with the recorded noisy answers.

Noise is added in three places: a party's bands, a table that one party fills at home, and the
aggregator's sum. What goes into them may differ by one person. Nothing else may differ at all.
"""

import hashlib
import logging
import threading
from collections import defaultdict

import numpy as np
import pytest

from ppdm.client.governance import noisy_answers
from ppdm.client.governance.log import Ledger
from ppdm.client.transport.connection import Connection
from ppdm.common.basics import progress
from ppdm.common.data.table import Categories
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.secure.count import CountPlan
from ppdm.secure.masked_sum import shuffled_total
from tests.support.federation import Federation

_OF_THIS_RUN = {"time", "study_uid", "previous"}


class Run(logging.Handler):
    def __init__(self, folder, tables, keys, replaying=None, **how):
        super().__init__(logging.WARNING)
        self.seen = defaultdict(dict)
        """By party: what it sent, received, warned of, logged and wrote."""
        self.true = {}
        """What went into each noisy answer, with an entry for each person or dummy row."""
        self.noisy = dict(replaying.noisy) if replaying else {}
        self.sums = {}
        """The cells and the parts of each masked sum."""
        self._own = threading.local()
        with pytest.MonkeyPatch.context() as patch, Federation(folder) as federation:
            self._listen(patch)
            self._replace_noise(patch)
            federation.start().join(*tables)
            federation.open("study", tables, **keys)
            for outcome in federation.run(**how).values():
                assert isinstance(outcome, dict), outcome
            self.results = federation.studies.named("study").results_file.read_text()
            for party, home in federation.homes.items():
                entries = Ledger(home.path).entries()
                self.seen[party]["log"] = [e.model_dump(exclude=_OF_THIS_RUN) for e in entries]
                for path in federation.out(party).iterdir():
                    if path.stem != "record" and path.is_file():  # It has times and fingerprints.
                        self.seen[party]["file", path.name] = path.read_bytes()

    def emit(self, record):
        party = getattr(self._own, "party", "aggregator")
        self.seen[party].setdefault("warnings", set()).add(record.getMessage())

    def _listen(self, patch):
        submit, upload, fetch = Federation.submit, Connection.upload, Connection.fetch
        patch.setattr(progress.log, "handlers", [self])

        def submitting(federation, party, *rest, **how):
            self._own.party = party
            return submit(federation, party, *rest, **how)

        def uploading(connection, name, kind, path, commit, round=0):
            sent, seen = path.read_bytes(), self.seen[connection.home.party]
            note = sent[-8 - int.from_bytes(sent[-8:], "big") :]
            seen["upload", kind, round] = len(sent), note, commit.rows, commit.holds_label
            is_tokens = kind == wire.UPLOAD_KIND_TOKENS
            seen["tokens" if is_tokens else "masked", round] = hashlib.sha256(sent).digest()
            return upload(connection, name, kind, path, commit, round)

        def fetching(connection, name, kind, *rest, **more):
            received = fetch(connection, name, kind, *rest, **more)
            self.seen[connection.home.party].setdefault(("received", kind), set()).add(received)
            return received

        patch.setattr(Federation, "submit", submitting)
        patch.setattr(Connection, "upload", uploading)
        patch.setattr(Connection, "fetch", fetching)

    def _replace_noise(self, patch):
        bands, part, table = noisy_answers.private_bands, CountPlan.part, CountPlan.table

        def answer(name, true, noisy):
            self.true[name] = true
            return self.noisy.setdefault(name, noisy)

        def cutting(column, query, *rest):
            if isinstance(column, Categories):
                cells = np.array([*column.names, None])[column.codes]
            else:
                cells = np.where(column.missing, np.inf, column.values)
            return answer((self._own.party, query), cells, bands(column, query, *rest))

        def sending(plan, masking, codes, secret):
            words = part(plan, masking, codes, secret)
            return (
                answer((masking.party, masking.query), codes, words) if plan.is_at_home else words
            )

        def adding(plan, parts, query, secret):
            cells = table(plan, parts, query, secret)
            if plan.is_at_home:
                return cells
            self.sums[query] = plan, parts
            return answer(query, shuffled_total(parts), cells)

        patch.setattr(noisy_answers, "private_bands", cutting)
        patch.setattr(CountPlan, "part", sending)
        patch.setattr(CountPlan, "table", adding)

    def differences(self, other, changed):
        """All that tells the two runs apart, where the party `changed` has one person changed."""
        if self.true.keys() != other.true.keys():
            return ["the queries"]
        found = [
            f"{moved} people moved in {name}"
            for name, moved in self.moved(other).items()
            if moved > 1
        ]
        found += ["the aggregator's results"] * (self.results != other.results)
        for party in self.seen:
            ours, theirs = (run._shown(party, party == changed) for run in (self, other))
            keys = ours.keys() | theirs.keys()
            found += [f"{party}: {key}" for key in keys if ours.get(key) != theirs.get(key)]
        return found

    def moved(self, other):
        return {name: np.count_nonzero(own != other.true[name]) for name, own in self.true.items()}

    def _shown(self, party, is_changed):
        """A party's own files and words may rest on its own data, and so do its masked words."""
        seen = self.seen[party]
        if not is_changed:
            return seen
        kept = {key: seen[key] for key in seen if key[0] in ("upload", "tokens", "received")}
        return kept | {"log": [entry | {"digest": None} for entry in seen["log"]]}
