"""Join the batches of a column that has types, as a database or a Parquet file gives them."""

import numpy as np

from ppdm.common.data.cells import Texts, texts_of
from ppdm.common.data.table import Numbers
from ppdm.readers.formats.collecting import TextCollector


def joined(parts: list[Numbers | Texts]) -> Numbers | Texts:
    """Text, unless all are numbers or all are dates. A batch of missing values fits either."""
    numbers = [part for part in parts if isinstance(part, Numbers)]
    are_dates = {part.is_date for part in numbers if not part.missing.all()}
    if len(numbers) == len(parts) and len(are_dates) < 2:
        values = np.concatenate([np.empty(0), *(part.values for part in numbers)])
        return Numbers(values, is_date=True in are_dates)
    collector = TextCollector()
    for part in parts:
        collector.add(part if isinstance(part, Texts) else texts_of(part))
    return collector.result()
