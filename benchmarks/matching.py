"""Match keys: their accuracy on FEBRL 4 and on made-up households, and their speed.

`python -m benchmarks.matching [PEOPLE [FIELDS]]`. The timed part is all that three parties and
the aggregator compute, one after another, from the fields as they were read to the links.
"""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.harness import SHARED, show, timed
from benchmarks.identities import FIELDS, identities, mistyped
from ppdm.client.entry.match_tokens import MatchTokens, check_matchable
from ppdm.common.data.cells import Texts
from ppdm.common.model.match_keys import key_groups
from ppdm.readers.people.match_fields import normalised
from ppdm.secure.keys import StudyKey
from ppdm.server.steps.matching.linking import Links

FEBRL_FIELDS = ("given_name", "surname", "date_of_birth", "postcode", "address_1", "suburb")


def linked(tables: Mapping[str, pd.DataFrame], match_on: Sequence[str]) -> pd.DataFrame:
    """The `id` that each party has for each person whom all are found to hold."""
    key = StudyKey(bytes(32))
    with TemporaryDirectory() as folder:
        for party, table in tables.items():
            fields = {f: normalised(f, f, Texts.of(pa.array(table[f])), None) for f in match_on}
            check_matchable(fields)
            each_key = MatchTokens(key, fields).each_key(party, np.arange(len(table)))
            for number, tokens in enumerate(each_key):
                tokens.tofile(Path(folder, f"{party}-{number}"))
        links = Links(
            {party: len(table) for party, table in tables.items()},
            key_groups(match_on),
            lambda party, number: np.fromfile(Path(folder, f"{party}-{number}"), np.uint64),
        )
    places = pd.DataFrame(links.places(next(iter(tables))))
    places = places[places.min(axis=1) >= 0]
    return pd.DataFrame({p: tables[p]["id"].array[places[p].to_numpy()] for p in tables})


def precision_and_recall(
    tables: Mapping[str, pd.DataFrame], found: pd.DataFrame
) -> tuple[float, float]:
    right = found.eq(found.iloc[:, 0], axis=0).all(axis=1).sum()
    holders = pd.concat([table["id"] for table in tables.values()]).value_counts()
    return right / len(found), right / (holders == len(tables)).sum()


def febrl(shared: Path, seed: int) -> dict[str, pd.DataFrame]:
    """Cut so that 2,000 of each side's 3,500 people overlap."""
    people, tables = np.random.default_rng(seed).permutation(5000), {}
    for side, own in (("a", people[:3500]), ("b", people[1500:])):
        path = shared / "data" / "linkage" / f"febrl4{side}.csv.gz"
        table = pd.read_csv(path, dtype=str, skipinitialspace=True)
        table["id"] = table["rec_id"].str.split("-").str[1].astype(int)
        tables[side] = table[table["id"].isin(own)]
    return tables


def made_up(people: int, household: float) -> dict[str, pd.DataFrame]:
    """Three parties, which each hold four fifths of a population and mistype 5% of each field."""
    everyone = identities(people * 5 // 4, seed=7, household=household)
    return {
        party: mistyped(everyone.sample(people, random_state=seed), 0.05, seed)
        for seed, party in enumerate("abc")
    }


def main(people: int = 1_000_000, *field_counts: int) -> None:
    for fields in (4, 6) if (SHARED / "data" / "linkage").is_dir() else ():
        cuts = (febrl(SHARED, seed) for seed in range(5))
        figures = [precision_and_recall(cut, linked(cut, FEBRL_FIELDS[:fields])) for cut in cuts]
        precision, recall = np.min(figures, axis=0)
        print(f"FEBRL 4, {fields} fields, worst of 5 cuts: {precision=:.4f}, {recall=:.4f}")
    tables = made_up(people, household=2.0)
    for fields in field_counts or (4, 6):
        match_on = list(FIELDS[:fields])
        ours = timed(lambda match_on=match_on: linked(tables, match_on))
        peer = timed(lambda match_on=match_on: _exact_join(tables, match_on))
        show(f"3 x {people:,} people, {fields} fields", ours, "pandas, exact join in clear", peer)
        for name, found in (("ppdm", ours.result), ("the exact join", peer.result)):
            precision, recall = precision_and_recall(tables, found)
            print(f"  {name}: {precision=:.4f}, {recall=:.4f}", flush=True)


def _exact_join(tables: Mapping[str, pd.DataFrame], match_on: list[str]) -> pd.DataFrame:
    joined, *others = (t[["id", *match_on]].rename(columns={"id": p}) for p, t in tables.items())
    for other in others:
        joined = joined.merge(other, on=match_on)
    return joined[list(tables)]


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
