"""A tree as one SELECT that means the same on SQLite and on PostgreSQL."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ppdm.api.model_file import read_tree, refuse_overwriting
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.files import write_atomically
from ppdm.common.data.cells import MICROSECONDS_PER_DAY, days_of
from ppdm.common.data.split import unweighted
from ppdm.common.data.table import MISSING
from ppdm.common.model.tree import Feature, Split, Tree

# Before version 3.46, SQLite's parser overflows at about 18 nested CASEs.
_MAX_NESTING = 8
# Imported text keeps these, and SQLite would read each as 0.
_NO_VALUE = ("", "NaN", "nan", "NA", "N/A", "?", "NULL", "null")
_TRUTH = {"true": ("1", "1.0", "True", "TRUE"), "false": ("0", "0.0", "False", "FALSE")}
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896


def export_sql(model: Path, table: str, out: Path) -> list[str]:
    """Write the query, and give the columns that it reads."""
    tree = read_tree(model)
    refuse_overwriting(out, model)
    write_atomically(out, select_for(tree, table).encode())
    return column_names(tree)


def select_for(tree: Tree, table: str) -> str:
    """The table's columns, the predicted class, and the probability of that class."""
    shares = tree.node_probabilities()
    best = shares.argmax(axis=1)
    chances = unweighted(shares, tree.class_weights)[np.arange(len(best)), best].round(6)
    cases = _Cases(tree)
    prediction = cases.expression([_text(tree.classes[code]) for code in best])
    probability = cases.expression([f"{chance:.6f}" for chance in chances])
    return (
        f"SELECT\n  t.*,\n  CAST({prediction} AS TEXT) AS prediction,\n"
        f"  CAST({probability} AS DOUBLE PRECISION) AS probability\nFROM {_name(table)} AS t\n"
    )


def column_names(tree: Tree) -> list[str]:
    """Each feature's own name, or `party.column` where two share one. SQLite ignores case."""
    uses = Counter(feature.column.lower() for feature in tree.features)
    return [f.column if uses[f.column.lower()] == 1 else f.name for f in tree.features]


class _Cases:
    def __init__(self, tree: Tree) -> None:
        self._nodes = tree.nodes
        # With the table's alias, as SQLite takes a bare unknown "name" for a string.
        columns = [f"t.{_name(name)}" for name in column_names(tree)]
        self._tests = {
            index: _tests(split, tree.features[split.feature], columns[split.feature])
            for index, node in enumerate(tree.nodes)
            if (split := node.split)
        }

    def expression(self, values: Sequence[str], index: int = 0, depth: int = 1) -> str:
        split, indent = self._nodes[index].split, "\n" + "  " * (depth + 1)
        if split is None:
            return values[index]
        if depth < _MAX_NESTING:
            arms = [
                (test, self.expression(values, split.children[branch], depth + 1))
                for branch, test in self._tests[index]
            ]
        else:
            arms = [(" AND ".join(path), values[leaf]) for leaf, path in self._paths(index)]
        lines = [f"WHEN {test} THEN {value}" for test, value in arms[:-1]]
        return f"CASE{indent}{indent.join(lines)}{indent}ELSE {arms[-1][1]}{indent[:-2]}END"

    def _paths(self, start: int) -> Iterator[tuple[int, tuple[str, ...]]]:
        """Each leaf, depth first. A last branch needs no test, as CASE has tried the others."""
        pending: list[tuple[int, tuple[str, ...]]] = [(start, ())]
        while pending:
            index, path = pending.pop()
            if split := self._nodes[index].split:
                for branch, test in reversed(self._tests[index]):
                    pending.append((split.children[branch], (*path, f"({test})") if test else path))
            else:
                yield index, path


def _tests(split: Split, feature: Feature, column: str) -> list[tuple[int, str]]:
    """Each branch with its test, which is never NULL. The last takes the rest, and has none."""
    text = f"COALESCE(TRIM(CAST({column} AS TEXT)), '')"
    if feature.kind == "category":
        return _category_tests(split, feature, text)
    no_value = ", ".join(map(_text, _NO_VALUE))
    if split.on_gap:
        return [(0, f"{text} NOT IN ({no_value})"), (1, "")]
    assert split.threshold is not None
    at_most = (_date_at_most if feature.kind == "date" else _at_most)(column, split.threshold)
    if split.missing == 0:
        return [(0, f"{text} IN ({no_value}) OR {at_most}"), (1, "")]
    return [(0, f"{text} NOT IN ({no_value}) AND {at_most}"), (1, "")]


def _at_most(column: str, threshold: float) -> str:
    test = f"CAST({column} AS DOUBLE PRECISION) <= {threshold!r}"
    with np.errstate(over="ignore"):
        single = np.float32(threshold)
    # In PostgreSQL's four-byte REAL, 5.3 is 5.3000002.
    if float(str(single)) == threshold < float(single):
        return f"({test} OR CAST({column} AS DOUBLE PRECISION) = CAST({threshold!r} AS REAL))"
    return test


def _date_at_most(column: str, days: float) -> str:
    """The two share no date functions, but both write dates as ISO text, which sorts by time."""
    days = min(max(days, _FIRST_DAY), _LAST_DAY)
    near = math.floor(days * MICROSECONDS_PER_DAY) + np.arange(-256, 257)
    moments = near.astype("datetime64[us]")
    first_after = str(moments[np.argmax(days_of(moments) > days)]).replace("T", " ")
    # Shortened, so that no spelling of that very moment sorts before it.
    bound = first_after.rstrip("0").removesuffix(".").removesuffix(":00").removesuffix(" 00:00")
    return f"REPLACE(REPLACE(TRIM(CAST({column} AS TEXT)), 'T', ' '), 'Z', '') < {_text(bound)}"


def _category_tests(split: Split, feature: Feature, text: str) -> list[tuple[int, str]]:
    codes = np.array([*range(len(feature.categories)), MISSING])
    *branch_of, if_missing = split.branches(feature, codes).tolist()
    rest = split.other if feature.pooled is None else branch_of[feature.pooled]
    branches = {
        name: branch
        for names, branch in zip(feature.categories, branch_of, strict=True)
        for name in names
        if "\0" not in name  # No database's text holds one.
    }
    for name, branch in list(branches.items()):
        for spelling in _other_spellings(name, feature):
            branches.setdefault(spelling, branch)
    branches[""] = if_missing
    tests = []
    for branch in range(len(split.children)):
        if branch != rest:
            listed = ", ".join(_text(name) for name, own in branches.items() if own == branch)
            tests.append((branch, f"{text} IN ({listed})" if listed else "1 = 0"))
    return [*tests, (rest, "")]


def _other_spellings(name: str, feature: Feature) -> tuple[str, ...]:
    """SQLite has no booleans, and holds codes as floats once one of them is missing."""
    if re.fullmatch(r"-?(0|[1-9][0-9]*)", name):
        return (f"{name}.0",)
    is_boolean = name in _TRUTH and all(set(names) <= set(_TRUTH) for names in feature.categories)
    return _TRUTH[name] if is_boolean else ()


def _text(value: str) -> str:
    return "'" + _writable(value).replace("'", "''") + "'"


def _name(name: str) -> str:
    if not name:
        raise InputError("A table or column needs a name in SQL. Check --table.")
    return '"' + _writable(name).replace('"', '""') + '"'


def _writable(text: str) -> str:
    if re.search("[\0\ud800-\udfff]", text):
        raise InputError("A name holds a character that SQL cannot. Rename it, and train again.")
    return text
