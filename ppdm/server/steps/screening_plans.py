"""Plan the two rounds of screening within the budget of exact counts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain, combinations, zip_longest

from ppdm.common.protocol.counts import ColumnRef
from ppdm.common.protocol.screening import MAX_BANDS, ScreeningPlan

# Of the whole budget. The audit gets the rest.
_FIRST_ROUND_SHARE, _BOTH_ROUNDS_SHARE = 0.5, 0.75
_PEOPLE_PER_BAND = 70
MAX_SHORTLIST = 24
# The columns to pair and their bands, in order of preference.
_PAIRINGS = (
    *((MAX_SHORTLIST, 6), (20, 4), (16, 4), (16, 3), (12, 3), (10, 3)),
    *((16, 2), (12, 2), (8, 2), (6, 2), (4, 2), (2, 2), (1, 2)),
)


def against_label(
    columns: Mapping[str, Sequence[str]], empty: ScreeningPlan, budget: int
) -> ScreeningPlan:
    """Every column, as coarsely as need be. If two bands are too many, the parties take turns."""
    by_party = ([ColumnRef(party=p, column=name) for name in own] for p, own in columns.items())
    in_turns = [column for column in chain(*zip_longest(*by_party)) if column]
    counted = [column for column in in_turns if column.party not in empty.label_holders]
    affordable = int(budget * _FIRST_ROUND_SHARE) // max(empty.classes - 1, 1)
    bands = min(1 + affordable // max(len(counted), 1), empty.rows // _PEOPLE_PER_BAND, MAX_BANDS)
    left_out = set(counted[affordable:])
    subjects = [(column,) for column in in_turns if column not in left_out]
    return empty.replace(bands=max(bands, 2), subjects=subjects)


def against_each_other(
    shortlist: Sequence[ColumnRef], first: ScreeningPlan, budget: int
) -> tuple[ScreeningPlan, int]:
    """All pairs of the first columns of the shortlist, and how many columns that is."""
    left = int(budget * _BOTH_ROUNDS_SHARE) - first.exact_counts()
    for size, bands in _PAIRINGS:
        plan = first.replace(bands=bands, subjects=list(combinations(shortlist[:size], 2)))
        if plan.exact_counts() <= left:
            break
    return plan, min(size, len(shortlist))
