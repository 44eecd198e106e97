"""A party's part of a count across parties: a masked sum for each row, in a shuffled order."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ppdm.client.study_key import StudyKey
from ppdm.common.data.table import Flags
from ppdm.common.protocol.counts import CELL_BYTES, CELL_TYPE


def masked_cells(
    key: StudyKey,
    purpose: str,
    query: int,
    cells: NDArray[np.int64],
    *,
    party: str,
    senders: Sequence[str],
    only: Flags | None = None,
) -> NDArray[np.uint32]:
    """The senders' `cells` add up to the number of each row's cell.

    One sender may count `only` some rows. It gives each of the rest a large random number, so the
    aggregator learns nothing of those.
    """
    if only is not None:
        stream = key.keystream(f"{purpose} gate", query, CELL_BYTES * len(cells))
        cells = np.where(only, cells, 2**31 + (np.frombuffer(stream, CELL_TYPE) >> 2))
    shuffled = key.shuffled(query, cells.astype(CELL_TYPE), purpose)
    return key.mask(purpose, query, shuffled, senders.index(party), len(senders))
