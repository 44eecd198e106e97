"""A tighter Q for a small joint study with missing cells.

Where Q gives a rare pattern of missing cells only its share of the people, the bound counts all of
them as linked, however strong the noise. Any Q is allowed, so this one gives such a pattern more.
The weights rest on head counts alone, so that the calibration and the audit agree on them.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ppdm.common.data.table import Floats, Positions
from ppdm.sanitizers.bound.population import Blocks
from ppdm.sanitizers.channels import Channel

MAX_CLASS = 512
"""Up to here Q is the mixture over the whole class, and so gives each pattern its exact share."""
_MIN_PATTERN = 4
_LINKED_PER_PATTERN = 4
"""Of the people whom the ceiling allows to be linked. Chosen on generated tables."""


def reweighed(
    channels: Iterable[Channel], classes: Blocks, ceiling: float, people: Positions
) -> Floats:
    """What to add to these people's scores."""
    rows, small = len(classes.codes), np.flatnonzero(classes.sizes <= MAX_CLASS)
    if not (small := small[classes.sizes[small] > 0].tolist()):
        return np.zeros(len(people))
    shown = (channel.certain() for channel in channels)
    missing = [each for each in shown if each is not None and each.dtype == bool]
    least = min(_LINKED_PER_PATTERN / (ceiling * rows), 0.5)
    change = np.zeros(rows)
    for code in small if missing else ():
        members = classes.members(code).rows
        cells = np.column_stack([each[members] for each in missing])
        change[members] = _in_class(np.unique(cells, axis=0, return_inverse=True)[1], least)
    return change[people]


def _in_class(patterns: Positions, least: float) -> Floats:
    sizes = np.bincount(patterns.ravel())
    shares = sizes / sizes.sum()
    weights = np.where(sizes >= _MIN_PATTERN, np.maximum(shares, least), shares)
    return np.asarray(np.log(shares * weights.sum() / weights)[patterns.ravel()])
