"""CSV files for parties, from scikit-learn's make_classification."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv
from sklearn.datasets import make_classification


def write_party_files(
    folder: Path, rows: int, parties: list[str], columns: int = 30, first_id: int = 0
) -> dict[str, Path]:
    """Each party has its share of the columns and its own row order. The first has the label."""
    features, label = make_classification(
        rows, columns, n_informative=10, n_redundant=5, random_state=0
    )
    rng, files = np.random.default_rng(0), {}
    for party, own in zip(parties, np.array_split(range(columns), len(parties)), strict=True):
        order = rng.permutation(rows)
        table = {"id": first_id + order, **{f"x{i}": features[order, i].round(6) for i in own}}
        if party == parties[0]:
            table["label"] = label[order]
        files[party] = folder / f"{party}-{first_id}.csv"
        csv.write_csv(pa.table(table), files[party])
    return files
