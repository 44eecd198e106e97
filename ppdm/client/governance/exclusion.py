"""Who is kept out: people who opted out or were erased, and those scored too often."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from ppdm.client.governance.id_lists import OptOuts, by_digits
from ppdm.client.governance.policy import Policy
from ppdm.client.governance.pseudonyms import People
from ppdm.common.basics import progress
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.basics.names import quoted
from ppdm.common.basics.text import counted
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Flags
from ppdm.common.model.study_config import IdMatching

ERASED, ERASED_DIGITS, SCORED = "erased", "erased-digits", "scored-"


def opt_outs(policy: Policy) -> pa.Array:
    lists = [OptOuts(Path(name)).ids for name in policy.exclude_ids]
    return pa.concat_arrays([pa.array([], pa.large_string()), *lists])


def excludes_anyone(policy: Policy, home: Path) -> bool:
    return bool(len(opt_outs(policy)) or len(People(home).read(ERASED)))


def excluded(policy: Policy, home: Path, ids: pa.Array, id_matching: IdMatching) -> Flags:
    """Which of these people have opted out, or were erased."""
    people, found = People(home), np.zeros(len(ids), bool)
    for name in policy.exclude_ids:
        found |= OptOuts(Path(name)).among(ids, id_matching)
    if len(erased := people.read(ERASED)):
        found |= np.isin(people.pseudonyms(ids), erased)
        if id_matching == "digits":
            found |= np.isin(people.pseudonyms(by_digits(ids)), people.read(ERASED_DIGITS))
    return found


def admitted(
    policy: Policy, home: Path, dataset: Dataset, id_matching: IdMatching = "exact"
) -> Dataset:
    """A table as it was read, less the columns and the people that may not leave, with a notice."""
    if barred := policy.barred(dataset.features):
        progress.note(f"The site policy's never_release leaves out {quoted(barred)}.")
        kept = [name for name in dataset.features if name not in barred]
        dataset = dataset.with_features(dataset.features.select(kept))
    marked = {*dataset.sensitive, *policy.marked(dataset.labelled())}
    dataset = replace(dataset, sensitive=tuple(n for n in dataset.labelled() if n in marked))
    if not excludes_anyone(policy, home):
        return dataset
    if dataset.ids is None:
        raise PrivacyRefusal("People have opted out or were erased. Give --id, to leave them out.")
    out = excluded(policy, home, dataset.ids, id_matching)
    # Also when it is none, which may show that the list holds another kind of ID.
    progress.note(
        f"Left out as opted out or erased, by {dataset.id_name!r}: "
        f"{counted(int(out.sum()), 'person', 'people')}."
    )
    if out.all():
        raise PrivacyRefusal("Everyone in this table has opted out or was erased.")
    return dataset.take(np.flatnonzero(~out)) if out.any() else dataset


def count_scoring(policy: Policy, home: Path, batch: str, ids: pa.Array) -> None:
    """Before these people are scored: refuse if any has been too often, or else count this time.

    `batch` is any text that names this scoring. A retry under the same one counts once.
    """
    people, name = People(home), SCORED + hashlib.sha256(batch.encode()).hexdigest()[:32]
    limit, now = policy.max_scorings_per_person, people.pseudonyms(ids.drop_null())
    with people.lock():
        if limit is not None:
            before = np.zeros(len(now), np.intp)
            for other in set(people.names(SCORED)) - {name}:
                before += np.isin(now, people.read(other))
            if over := int(np.count_nonzero(before >= limit)):
                who = counted(over, "person", "people")
                raise policy.refusal("max_scorings_per_person", f"{who} would be scored more often")
        people.write(name, np.union1d(now, people.read(name)))
