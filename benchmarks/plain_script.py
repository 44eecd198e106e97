"""The peer of a whole study: what an analyst would write with pandas and scikit-learn."""

import sys

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier


def main(files: list[str]) -> None:
    rng, tables = np.random.default_rng(0), []
    for file in files:
        table = pd.read_csv(file, index_col="id")
        for name in table.columns.drop("label", errors="ignore"):
            table[name] += rng.normal(0, 0.3 * table[name].std(), len(table))
        tables.append(table)
    merged = tables[0].join(tables[1:], how="inner")
    label = merged.pop("label")
    train, test, train_label, test_label = train_test_split(
        merged, label, test_size=0.3, random_state=0
    )
    scores = train.corrwith(train_label).abs()
    kept = scores.index[scores >= scores.mean()]
    tree = DecisionTreeClassifier().fit(train[kept], train_label)
    print(f"{len(kept)} columns, accuracy {tree.score(test[kept], test_label):.3f}")


if __name__ == "__main__":
    main(sys.argv[1:])
