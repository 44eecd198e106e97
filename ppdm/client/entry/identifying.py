"""Check that a party's people can be told apart, and number those of a table without IDs."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.client.entry.match_tokens import check_matchable
from ppdm.client.governance.policy import Policy
from ppdm.common.basics import progress
from ppdm.common.data.dataset import Dataset
from ppdm.common.model.study_config import StudyConfig
from ppdm.readers.people.ids import matching_ids
from ppdm.readers.people.roles import ROW_NUMBERS


def check_identifiable(dataset: Dataset, config: StudyConfig, policy: Policy) -> None:
    if dataset.ids is not None or not config.match_on:
        matching_ids(dataset, config.id_matching)
    elif policy.max_scorings_per_person is not None:
        raise policy.refusal("max_scorings_per_person", "nobody's can be counted without --id")
    if config.match_on:
        for warning in check_matchable(dataset.match_fields):
            progress.warn(warning)


def numbered(dataset: Dataset, study: str) -> Dataset:
    """Without IDs, the 17th person is "STUDY:17", which can mean nobody in another study."""
    if dataset.ids is not None:
        return dataset
    name = ROW_NUMBERS
    while name in dataset.all_columns:
        name += "_"
    numbers = pa.array(np.arange(1, dataset.rows + 1)).cast(pa.large_string())
    ids = pc.binary_replace_slice(numbers, 0, 0, f"{study}:")
    return replace(dataset, id_name=name, ids=ids, all_columns=(name, *dataset.all_columns))
