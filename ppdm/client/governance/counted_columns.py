"""A party's columns in a study's `tables` and `odds_ratios`, and whether it may count them."""

from __future__ import annotations

from ppdm.client.governance.policy import Policy
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.basics.names import find_column, quoted, unknown, unqualified
from ppdm.common.data.dataset import Dataset
from ppdm.common.model.options import PartyOptions
from ppdm.common.model.study_config import StudyConfig


def counted_columns(
    config: StudyConfig, party: str, dataset: Dataset, options: PartyOptions, policy: Policy
) -> dict[str, str]:
    """From each name in the study file to the table's own. `dataset` has the columns on offer."""
    asked = {n: unqualified(n)[1] for n in config.counted_columns if unqualified(n)[0] == party}
    policy.check_columns(asked.values())
    offered = dataset.labelled()
    found: dict[str, str] = {}
    for name, typed in asked.items():
        column = find_column(typed, dataset.all_columns)
        if column is None:
            raise InputError(f"The study counts {name!r}. {unknown('column', typed, offered)}")
        if column in dataset.match_columns:
            raise InputError(
                f"The study counts {name!r}, which this party matches on, and such a field never "
                "leaves. Ask the operator for a study without it."
            )
        if column not in offered:
            raise InputError(
                f"The study counts {name!r}, which is this party's ID, or is left out by --keep or "
                "--drop. Offer the column, or ask the operator for a study without it."
            )
        if column in found.values():
            raise InputError(f"The study file spells {column!r} in two ways. Tell the operator.")
        found[name] = column
    leaving = {*found.values(), dataset.label_name if config.odds_ratios else None}
    marked = [column for column in dataset.sensitive if column in leaving]
    if marked and options.max_disclosure is not None:
        fact = f"the study's exact counts of the sensitive {quoted(marked)} can be held to no limit"
        if policy.max_disclosure is not None:
            raise policy.refusal("max_disclosure", fact)
        raise PrivacyRefusal(f"--max-disclosure is given, and {fact}, so nothing was counted.")
    return found


def check_outcome(config: StudyConfig, dataset: Dataset) -> None:
    if not config.odds_ratios or dataset.label is None:
        return
    if (classes := len(dataset.label.compact().names)) != 2:
        raise InputError(
            f"odds_ratios needs a label of two classes, and {config.label!r} has {classes}. "
            "Group them into two or, for a number, give label_bands one cut point."
        )
