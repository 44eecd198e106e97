"""Which of a party's columns go into a study."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import find_column, match_column, quoted
from ppdm.common.data.cells import texts_of
from ppdm.common.data.dataset import Holding
from ppdm.common.data.table import Numbers
from ppdm.common.model.options import PartyOptions
from ppdm.measures.identifiers import refuse_identifiers
from ppdm.mining.training import check_label
from ppdm.readers import column_names, load_holding


def read_for_study(path: Path, options: PartyOptions, label: str | None) -> Holding:
    if options.id is None:
        names = column_names(path, options.reader)
        if find_column("id", names) is None:
            raise InputError(
                "Name the column of people's IDs with --id. `ppdm inspect FILE` lists the columns."
            )
        options = options.replace(id="id")
    return load_holding(path, options.roles(label), options.reader)


def check_releasable(holding: Holding, options: PartyOptions) -> None:
    if holding.label is None and not holding.features:
        raise InputError("No column is left to release. Check --keep and --drop.")
    if holding.label_name is not None and holding.label is not None:
        # It leaves as it is, and the study file names it, so it must be no more than a class.
        check_label(holding.label_name, holding.label)
    refuse_identifiers(holding, options.keep)


def narrowed(holding: Holding, options: PartyOptions) -> Holding:
    """The stored copy under the options as they are now, which may have changed since."""

    def columns(typed: Iterable[str]) -> set[str]:
        return {match_column(name, holding.all_columns) for name in typed}

    keep, drop, categorical = map(columns, (options.keep, options.drop, options.categorical))
    if holding.label_name in drop:
        raise InputError("The study counts on this party's label now, so it cannot be dropped.")
    if absent := keep - drop - {*holding.features, holding.id_name, holding.label_name}:
        raise InputError(f"The copy that the first submit took leaves out {quoted(absent)}.")
    names = [name for name in holding.features if name not in drop and (name in keep or not keep)]
    features = holding.features.select(names)
    recast = {
        name: texts_of(column).categories()
        for name, column in features.items()
        if name in categorical and isinstance(column, Numbers)
    }
    sensitive = columns(options.sensitive) & {*names, holding.label_name}
    marked = tuple(name for name in holding.all_columns if name in sensitive)
    return replace(holding, features=features.updated(recast), sensitive=marked)
