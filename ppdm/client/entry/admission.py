"""A party's entry into a study: its config, the copy of its table, and its options."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ppdm.client.entry.column_choice import check_releasable, read_for_study
from ppdm.client.entry.identifying import check_identifiable, numbered
from ppdm.client.entry.named_columns import check_named_columns
from ppdm.client.entry.optional_party import check_hides_absence, without_label
from ppdm.client.governance.enforcement import (
    check_reading,
    check_terms,
    policy_for,
    warn_of_unknown_names,
)
from ppdm.client.governance.exclusion import admitted, excluded, excludes_anyone
from ppdm.client.governance.held_back import check_predictors
from ppdm.client.governance.limits import remembered_limits, strict_limits
from ppdm.client.governance.policy import BeyondPolicy, Policy
from ppdm.client.governance.spending import check_total, planned_rho
from ppdm.client.store.label_bands import with_banded_label
from ppdm.client.store.milestones import Approval
from ppdm.client.store.record import Copy, Record
from ppdm.client.store.selection import select_columns
from ppdm.client.store.workspace import Workspace
from ppdm.client.submission import Approver, Submission
from ppdm.client.transport.connection import config_of
from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.data.dataset import Dataset
from ppdm.common.model.options import STUDY_LIMITS, PartyOptions, ReaderOptions
from ppdm.common.model.study_config import SCORECARD, StudyConfig
from ppdm.common.protocol.alignment import matching_terms
from ppdm.common.protocol.steps import ENDED, phase_of
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.sanitizers.registry import sanitizer_for
from ppdm.sanitizers.tuning.disclosure_limit import refuse_sensitive_label
from ppdm.sanitizers.tuning.ladder import check_bounded
from ppdm.secure.keys import stretched_secret

_FIXED_BY_TOKENS = {"id", "match", *ReaderOptions.model_fields}
_NEVER_FIXED = {"allow_publish", "no_audit", "shared_secret", *STUDY_LIMITS}
_CHOICE_OF_COLUMNS = {"keep", "drop", "categorical", "sensitive"}


def enter(
    workspace: Workspace,
    state: wire.StudyState,
    submission: Submission,
    approver: Approver,
    party: str,
) -> None:
    """Check all that can be checked here, get the approver's approval, and take the copy."""
    config, source, given = config_of(state), submission.source, submission.options
    policy = policy_for(workspace.home, submission)
    policy.check_study(config)
    if submission.allow_repeat_release:
        policy.check_repeating()
    if workspace.exists:
        _check_resumed(workspace, given, policy)
        given = given.over(workspace.record.given_options)
    given = given.over(policy.held(remembered_limits(workspace)))
    policy.check_options(given)
    options, group = policy.tightened(given), config.party_of(party)
    check_terms(config, options)
    is_optional = group in config.optional_parties
    _check_method(config, options, is_optional=is_optional)
    if party != group and SCORECARD in config.classifiers and not policy.allow_share_units:
        raise policy.refusal(
            "allow_share_units", "a party's sites share their bands through the aggregator"
        )
    secret = ""
    if options.shared_secret:
        secret = stretched_secret(options.shared_secret).hex()

    stamp = _stamp(source)
    if not isinstance(source, Dataset):
        progress.step("Reading the table")
        path = source
        source = read_for_study(
            path, options, config.label, config.match_on, numeric_label=bool(config.label_bands)
        )
        if not isinstance(path, pd.DataFrame):
            check_reading(policy, path, options, source)
    warn_of_unknown_names(policy, source.all_columns)
    source = without_label(source) if is_optional else source
    source = admitted(policy, workspace.home, source, config.id_matching)
    policy.check_columns(source.labelled())
    policy.check_people(source.rows)
    options = policy.tightened(given, source.all_columns, source.label_name)
    check_identifiable(source, config, policy)
    as_read = source.label
    source, label_bands = with_banded_label(source, config)
    check_releasable(source, options)
    if config.row_classifiers:
        refuse_sensitive_label(select_columns(source, options), options.protection)
    warnings = check_named_columns(
        config, group, offered := select_columns(source, options), policy
    )
    for warning in (*warnings, *check_predictors(config, group, offered, options)):
        approver.warn(warning)
    ids = source.ids
    check_total(workspace, planned_rho(config, options), source.id_name, lambda: ids, options)
    approver.approve_study(config, source, options, has_secret=bool(secret))

    is_numbered, source = source.ids is None, numbered(source, config.name)
    workspace.copy.store(replace(source, label=as_read))
    copy = Copy(
        is_numbered=is_numbered,
        match_columns=source.match_columns,
        rows=source.rows,
        id_name=source.id_name,
        label_name=None if source.label is None else source.label_name,
        all_columns=source.all_columns,
        file_stamp=stamp,
    )
    record = Record(
        config=config,
        given_options=given.given(),
        table=copy,
        label_bands=label_bands,
        is_optional=is_optional or party != group,
        warnings=warnings,
        secret=secret,
        policy=policy,
        approvals=[Approval(what="terms", manner=approver.manner)],
    )
    workspace.save(record)


def changes_the_copy(workspace: Workspace, submission: Submission) -> bool:
    return bool(_changed(workspace.record, submission.options) & _FIXED_BY_TOKENS)


def is_amended(workspace: Workspace, state: wire.StudyState) -> bool:
    """The operator has changed the matching, so the party's agreement no longer holds."""
    return matching_terms(config_of(state)) != matching_terms(workspace.record.config)


def needs_a_new_copy(workspace: Workspace, submission: Submission) -> bool:
    """Someone in it has opted out or was erased. For a study that holds nothing of this party's."""
    if not workspace.copy.is_whole or not workspace.copy.is_present().all():
        return True
    policy, home = policy_for(workspace.home, submission), workspace.home
    if not excludes_anyone(policy, home):
        return False
    return bool(
        excluded(policy, home, workspace.copy.ids(), workspace.record.config.id_matching).any()
    )


def resume(
    workspace: Workspace, state: wire.StudyState, submission: Submission, *, keyed: bool
) -> None:
    """Take up a study again. An option can change until what it governs has left."""
    record, given = workspace.record, submission.options
    is_agreed = config_of(state).replace(deadline=None) == record.config.replace(deadline=None)
    if not is_agreed and phase_of(state) not in ENDED:
        raise PrivacyRefusal("The study file is not the one that this party agreed to.")
    _check_resumed(workspace, given, policy_for(workspace.home, submission))
    changed = _changed(record, given)
    if record.release:
        _refuse_change("release", changed - _NEVER_FIXED)
    else:
        _refuse_change("list of people", changed & _FIXED_BY_TOKENS)
    updated = _with_options(record, given)
    if given.shared_secret:
        updated = updated.replace(secret=stretched_secret(given.shared_secret).hex())
        if keyed and updated.secret != record.secret:
            raise InputError(
                "This party's tokens have already left, with another shared secret or none."
            )
    if changed - _NEVER_FIXED:
        _check_usable(workspace, updated)
    if not record.ended and _stamp(submission.source) not in (None, record.table.file_stamp):
        progress.warn("The file has changed. The study goes on with the first submit's copy.")
    workspace.save(updated)


def forget_loosening(workspace: Workspace, policy: Policy | None = None) -> None:
    """After a refusal, so that the next run does not unknowingly inherit what exposes more."""
    kept = _FIXED_BY_TOKENS | _CHOICE_OF_COLUMNS | {"no_audit", "shared_secret"}
    given = workspace.record.given_options
    harmless = {name: given[name] for name in given if name in kept}
    limits = strict_limits(given) | remembered_limits(workspace)
    workspace.update(given_options=harmless | (policy or workspace.record.policy).held(limits))


def _check_resumed(workspace: Workspace, given: PartyOptions, policy: Policy) -> None:
    """Options from before the policy forbade them are refused once, and then forgotten."""
    record = workspace.record
    policy.check_options(given)
    asked = _with_options(record, given).replace(policy=policy).asked_options
    try:
        if not record.release:
            policy.check_options(asked)
        elif asked.allow_publish:  # The rest is judged by the release itself.
            policy.check_publishing()
    except BeyondPolicy as refusal:
        if record.release:
            workspace.update(given_options=record.given_options | {"allow_publish": False})
        else:
            forget_loosening(workspace, policy)
        raise BeyondPolicy(
            f"{refusal} An earlier submit asked for that: submit again, within the policy."
        ) from None


def _refuse_change(left: str, options: set[str]) -> None:
    if options:
        flags = ", ".join(sorted(f"--{name.replace('_', '-')}" for name in options))
        raise InputError(
            f"This study's {left} is already fixed, so {flags.replace('--settings', '--set')} "
            "can no longer change. Run the command again with the options that it had, or none."
        )


def _check_method(config: StudyConfig, options: PartyOptions, *, is_optional: bool) -> None:
    sanitizer_for(options.method, options.settings)
    if is_optional and config.row_classifiers:
        check_hides_absence(options)
    if config.kind == "joint":
        check_bounded(options.method, options.settings)


def _check_usable(workspace: Workspace, record: Record) -> None:
    """Before the options are stored: a wrong --drop could never be taken back."""
    options = record.options
    _check_method(record.config, options, is_optional=record.is_optional)
    dataset = select_columns(workspace.copy.dataset(np.arange(1)), options)
    if dataset.label is None and not dataset.features:
        raise InputError("No column would be left to release. Check --keep and --drop.")


def _with_options(record: Record, given: PartyOptions) -> Record:
    return record.replace(given_options=given.over(record.given_options).given())


def _changed(record: Record, given: PartyOptions) -> set[str]:
    before, after = record.options, _with_options(record, given).options
    return {name for name, value in after if value != getattr(before, name)}


def _stamp(source: object) -> tuple[int, int] | None:
    if isinstance(source, Path) and source.is_file():
        return source.stat().st_size, source.stat().st_mtime_ns
    return None
