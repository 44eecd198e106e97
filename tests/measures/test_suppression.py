"""The attack here lists every table that fits what is shown."""

import numpy as np
import pytest

from ppdm.common.model.count_answers import CrossTable
from ppdm.measures.suppression import Inconsistent, hidden_and_rounded, with_complements_hidden


def shown(*tables, people=None):
    """Each table crosses the same two-band column with one of its own."""
    people = people or int(np.sum(tables[0]))
    rounded = [
        CrossTable(
            columns=("a", f"b{i}"),
            levels=(("1", "2"), ("1", "2")),
            counts=hidden_and_rounded(np.array(table), 10),
            hidden_under=10,
        )
        for i, table in enumerate(tables)
    ]
    sizes = {name: ([1, 1], [people] * 2) for table in rounded for name in table.columns}
    return [table.counts for table in with_complements_hidden(rounded, people, sizes)]


def fitting(cells, truth):
    ranges = [
        range(10) if n < 10 else range(10, 80) if c is None else range(max(c - 2, 10), c + 3)
        for c, n in zip(np.ravel(cells), np.ravel(truth), strict=True)
    ]
    tables = np.stack(np.meshgrid(*ranges), -1).reshape(-1, 4)
    return tables[tables.sum(axis=1) == np.sum(truth)]


def test_small_cells_and_zeros_are_hidden_and_the_rest_rounded():
    assert shown([[0, 12], [9, 13]]) == [((None, 10), (None, 15))]


@pytest.mark.parametrize("table", [[[0, 18], [28, 38]], [[9, 22], [32, 42]]])
def test_a_cell_that_the_head_count_gives_away_gets_a_neighbour_hidden(table):
    assert len(set(fitting(hidden_and_rounded(np.array(table), 10), table)[:, 0])) == 1
    (cells,) = shown(table)
    assert cells == ((None, None), (30, 40)) and len(set(fitting(cells, table)[:, 0])) >= 9


def test_no_hidden_cell_follows_from_two_tables_together():
    def possible(cells):
        one, other = map(fitting, cells, tables)
        return set(one[np.isin(one[:, :2].sum(axis=1), other[:, :2].sum(axis=1)), 0])

    # The second says that the first row has at least 18 + 18 people, and the first at most 9 + 27.
    tables = [[9, 27], [25, 25]], [[18, 18], [25, 25]]
    assert possible([shown(table)[0] for table in tables]) == {9}
    assert len(possible(shown(*tables))) > 1


def test_counts_that_nobody_could_have_are_refused():
    with pytest.raises(Inconsistent):
        shown([[0, 20], [20, 20]], people=500)
