"""The columns that a party keeps out of predictions, so that none shows a sensitive column.

Whatever a model makes of the other columns is a function of them. So their disclosure, measured
together on the true values, bounds that of the party's part of any prediction.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Literal

import numpy as np

from ppdm.client.governance.policy import Policy
from ppdm.client.store.selection import select_columns
from ppdm.client.store.table_copy import MEASURED
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics import progress
from ppdm.common.basics.documents import load_document
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.basics.files import write_atomically
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.integrity import check_file
from ppdm.common.basics.names import find_column, folded, quoted, unqualified
from ppdm.common.data.dataset import Dataset
from ppdm.common.model.options import DEFAULT_MAX_DISCLOSURE, PartyOptions
from ppdm.common.model.study_config import SCORECARD, StudyConfig


class _Measured(Frozen):
    """It outlasts the copy of the table."""

    format: Literal[1] = 1
    sensitive: frozenset[str]
    limit: float
    harmless: tuple[str, ...]


def held_back(
    study: Workspace,
    policy: Policy,
    columns: Iterable[str],
    party: str,
    goes_to: Collection[str] | None = None,
) -> tuple[str, ...]:
    """Those of `columns` that no prediction may read, by today's policy.

    A party holds nothing back from itself. `goes_to` is None while the holders are not known.
    """
    record, copy = study.record, study.record.table
    if goes_to is not None and set(map(record.config.party_of, goes_to)) <= {party}:
        return ()
    options = policy.tightened(record.options, copy.all_columns, copy.label_name)
    named = (find_column(n, copy.all_columns) for n in options.with_summaries(options.sensitive))
    sensitive, limit = {*filter(None, named)} - {copy.label_name or ""}, _limit(options)
    if not sensitive or limit >= 1:
        return ()
    check_file(path := study.folder / MEASURED)
    measured = load_document(_Measured, path) if path.exists() else None
    if not measured or not sensitive <= measured.sensitive or limit < measured.limit:
        if not study.copy.is_whole:  # Nothing can be measured any more.
            return tuple(columns)
        dataset = select_columns(
            study.copy.dataset(np.flatnonzero(study.copy.is_present())), options
        )
        names = _predictors(record.config, party, dataset)
        harmless = harmless_columns(dataset, names, limit)
        if held := [name for name in names if name not in harmless]:
            progress.note(
                f"To protect {quoted(sorted(sensitive))}, no prediction for another party will "
                f"read {quoted(held)}."
            )
        measured = _Measured(sensitive=sensitive, limit=limit, harmless=harmless)
        write_atomically(path, measured.model_dump_json().encode(), private=True)
    allowed = set(map(folded, measured.harmless))
    return tuple(name for name in columns if folded(name) not in allowed)


def check_predictors(
    config: StudyConfig, party: str, dataset: Dataset, options: PartyOptions
) -> list[str]:
    """On entry, with the columns on offer. Gives what the party is told before it agrees."""
    if not config.classifiers or dataset.label is not None:  # Predictions may go to it alone.
        return []
    names = _predictors(config, party, dataset)
    offered = [name for name in names if name not in dataset.sensitive or _limit(options) >= 1]
    if config.predictors and SCORECARD in config.classifiers:
        offered = harmless_columns(dataset, names, _limit(options))
        if refused := [name for name in names if name not in offered]:
            raise PrivacyRefusal(
                f"The study's predictors include {quoted(refused)}. Predictions would then give a "
                f"sensitive column away beyond this party's limit of {_limit(options):g}, so "
                "nothing was sent. Ask the operator for other predictors or, to agree to these, "
                "give --max-disclosure 1."
            )
    return [lone_column_notice(offered)] if len(offered) == 1 else []


def lone_column_notice(columns: Collection[str]) -> str:
    return (
        f"This party's part of a prediction rests on {quoted(columns)} alone, so the label's "
        "holder can read off the band that each scored person is in."
    )


def harmless_columns(dataset: Dataset, names: Iterable[str], limit: float) -> list[str]:
    """`names`, less the sensitive ones and, most telling first, those that give one away."""
    sensitive = [name for name in dataset.protected if name != dataset.label_name]
    if not sensitive or limit >= 1:
        return list(names)
    from ppdm.measures.disclosure.sensitive_columns import Disclosure

    progress.step("Measuring what predictions could give away")
    dataset, dropped = replace(dataset, label=None, label_name=None), 0
    kept = [name for name in names if name not in sensitive]
    for name in sensitive:
        while kept:
            found = Disclosure(dataset, dataset.features.select(kept), name)
            is_plain = (is_over := found.by_one_column > limit).any()
            if not is_plain and not (is_over := found.by_value > limit).any():
                break
            blame = dict.fromkeys(kept, 0.0)
            for tell, share in (found.tells if is_plain else found.relied_on).items():
                blame[tell.column] += share[is_over].sum()
            # Ever more at a time, or a wide table would be measured once for each column.
            worst = sorted(kept, key=blame.__getitem__)[-max(dropped // 3, 1) :]
            kept, dropped = [each for each in kept if each not in worst], dropped + len(worst)
    return kept


def _predictors(config: StudyConfig, party: str, dataset: Dataset) -> list[str]:
    listed = {folded(name) for own, name in map(unqualified, config.predictors) if own == party}
    return [name for name in dataset.features if folded(name) in listed or not config.predictors]


def _limit(options: PartyOptions) -> float:
    return options.max_disclosure or DEFAULT_MAX_DISCLOSURE
