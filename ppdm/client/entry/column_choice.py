"""Which of a party's columns go into a study."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd

from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.locations import Location
from ppdm.common.basics.names import find_column
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.frames import names_of
from ppdm.common.model.options import PartyOptions
from ppdm.measures.disclosure.identifiers import refuse_identifiers
from ppdm.mining.labels import check_label
from ppdm.readers import column_names, id_column
from ppdm.readers.matchable import load_matchable


def read_for_study(
    path: Location | pd.DataFrame,
    options: PartyOptions,
    label: str | None,
    match_on: Sequence[str] = (),
    *,
    numeric_label: bool = False,
) -> Dataset:
    if options.id is None and not match_on:
        names = (
            names_of(path) if isinstance(path, pd.DataFrame) else column_names(path, options.reader)
        )
        if (found := id_column(None, names)) is None:
            raise InputError(
                "Name the column of people's IDs with --id. `ppdm inspect FILE` lists the columns."
            )
        options = options.replace(id=found)
    return load_matchable(
        path, options.roles(label, numeric_label=numeric_label), options, match_on
    )


def check_releasable(dataset: Dataset, options: PartyOptions) -> None:
    if dataset.label is None and not dataset.features:
        raise InputError("No column is left to release. Check --keep and --drop.")
    if dataset.label_name is not None and dataset.label is not None:
        # It leaves as it is, and the study file names it, so it must be no more than a class.
        check_label(dataset.label_name, dataset.label)
    refuse_identifiers(dataset, options.keep)
    for name in options.sensitive:
        if not any(find_column(n, dataset.protected) for n in options.with_summaries((name,))):
            progress.warn(
                f"{name!r} is marked sensitive but left out, so it is not read. Other columns may "
                "give it away, and that is neither measured nor limited."
            )
