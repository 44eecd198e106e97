"""A model as one SELECT that gives what `ppdm predict` gives, or NULL."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import sqlalchemy as sa

from ppdm.api.model_file import Saved, features_of, read_model, refuse_overwriting
from ppdm.api.model_inputs import trained_columns
from ppdm.api.sql_columns import scoring_query
from ppdm.api.sql_dialects import DIALECTS, Sql
from ppdm.api.sql_scorecard import card_outputs
from ppdm.common.basics.files import write_atomically
from ppdm.common.basics.names import unknown
from ppdm.common.data.split import unweighted
from ppdm.common.model.tree import Feature, Split, Tree

# Before version 3.46, SQLite's parser overflows at about 18 nested CASEs.
_MAX_NESTING = 6


def export_sql(
    model: Path, table: str, out: Path, dialect: str = "sqlite", id_name: str | None = None
) -> list[str]:
    """Write the query, and give the columns that it reads."""
    if dialect not in DIALECTS:
        raise unknown("dialect", dialect, list(DIALECTS))
    saved = read_model(model)
    refuse_overwriting(out, model)
    columns = dict(zip(column_names(saved), trained_columns(saved).values(), strict=True))
    outputs = partial(_outputs, saved) if isinstance(saved, Tree) else partial(card_outputs, saved)
    query = scoring_query(DIALECTS[dialect], table, columns, outputs, id_name)
    write_atomically(out, query.encode())
    return list(columns)


def column_names(saved: Saved) -> list[str]:
    """Each feature's own name, or `party.column` where two share one. SQLite ignores case."""
    uses = Counter(feature.column.lower() for feature in features_of(saved))
    return [f.column if uses[f.column.lower()] == 1 else f.name for f in features_of(saved)]


def _outputs(tree: Tree, values: list[Sql]) -> dict[str, Sql]:
    """The predicted class, and the probability of that class."""
    shares = tree.node_probabilities()
    best = shares.argmax(axis=1)
    chances = unweighted(shares, tree.class_weights)[np.arange(len(best)), best].round(6)
    cases = _Cases(tree, values)
    return {
        "prediction": sa.cast(cases.expression([tree.classes[code] for code in best]), sa.Text),
        "probability": sa.cast(cases.expression(chances.tolist()), sa.Double),
    }


class _Cases:
    def __init__(self, tree: Tree, values: list[Sql]) -> None:
        self._branches = {
            index: [
                (split.children[branch], test)
                for branch, test in _tests(
                    split, tree.features[split.feature], values[split.feature]
                )
            ]
            for index, node in enumerate(tree.nodes)
            if (split := node.split)
        }

    def expression(self, by_node: Sequence[object], index: int = 0, depth: int = 1) -> Sql:
        if index not in self._branches:
            return sa.literal(by_node[index])
        arms = self._branches[index] if depth < _MAX_NESTING else self._paths(index)
        *whens, last = [(test, self.expression(by_node, node, depth + 1)) for node, test in arms]
        return sa.case(*whens, else_=last[1])

    def _paths(self, start: int) -> Iterator[tuple[int, Sql]]:
        """Each leaf, depth first. A last branch needs no test, as CASE has tried the others."""
        pending: list[tuple[int, tuple[Sql, ...]]] = [(start, ())]
        while pending:
            index, path = pending.pop()
            if index in self._branches:
                pending += [(child, (*path, test)) for child, test in self._branches[index][::-1]]
            else:
                yield index, sa.and_(*path)


def _tests(split: Split, feature: Feature, value: Sql) -> list[tuple[int, Sql]]:
    """Each branch with its test. The last takes the rest."""
    tests: dict[int, Sql]
    if feature.kind == "category":
        branch_of = split.branches(feature, np.arange(len(feature.categories))).tolist()
        rest = split.other if feature.pooled is None else branch_of[feature.pooled]
        listed: dict[int, list[str]] = {b: [] for b in range(len(split.children))}
        for names, branch in zip(feature.categories, branch_of, strict=True):
            listed[branch] += [name for name in names if "\0" not in name]
        tests = {
            b: value.in_(names) if names else sa.false() for b, names in listed.items() if b != rest
        }
    else:
        rest, tests = 1, {0: value.is_not(None) if split.on_gap else value <= split.threshold}
    if split.missing != rest:
        tests[split.missing] |= value.is_(None)
    return [*tests.items(), (rest, sa.true())]
