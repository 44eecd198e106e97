"""Where a study meets the site policy: as a run starts, before each step, and before each upload.

The policy is read afresh each time, so a study that is under way is held to today's.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import numpy as np

from ppdm.client.governance.exclusion import excluded, excludes_anyone
from ppdm.client.governance.log import entries_of, has_sent_data
from ppdm.client.governance.policy import BeyondPolicy, Policy, named
from ppdm.client.governance.policy_files import load_policy
from ppdm.client.store.record import Record
from ppdm.client.store.selection import select_columns
from ppdm.client.store.workspace import Workspace
from ppdm.client.submission import Submission
from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.basics.locations import Location
from ppdm.common.basics.names import find_column, quoted
from ppdm.common.basics.text import counted
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Positions
from ppdm.common.model.options import PartyOptions
from ppdm.common.model.study_config import StudyConfig
from ppdm.common.protocol.release_file import ReleaseFile
from ppdm.common.protocol.steps import phase_of
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.readers import column_names

_SQL_NAMES = (r"\w+", r'"([^"]+)"', r"`([^`]+)`", r"\[([^]]+)]")


def policy_for(home: Path, submission: Submission) -> Policy:
    """Nothing leaves a simulation, so no policy binds it."""
    return Policy() if submission.is_simulated else load_policy(home)


def check_terms(config: StudyConfig, options: PartyOptions) -> None:
    """Refuse a study that asks for more than this party's own limits allow."""

    def refuse(fact: str, flag: str, value: float) -> None:
        raise PrivacyRefusal(
            f"The study {config.name!r} {fact}, so nothing was sent. Ask the operator for other "
            f"terms or, to agree to these, give {flag} {value:g}."
        )

    if config.row_classifiers and (ceiling := config.max_joint_risk) > options.max_joint_risk:
        what = (
            "holds the merged table to no ceiling"
            if ceiling == 1
            else f"has max_joint_risk = {ceiling:g}"
        )
        refuse(
            f"{what}, and this party's limit is {options.max_joint_risk:g}",
            "--max-joint-risk",
            ceiling,
        )
    if config.epsilon > options.max_epsilon:
        refuse(
            f"has epsilon = {config.epsilon:g}, and this party's limit is {options.max_epsilon:g}",
            "--max-epsilon",
            config.epsilon,
        )
    if config.row_classifiers and (people := config.leaf_size(0)) < options.min_leaf:
        refuse(
            f"lets a rule rest on {counted(people, 'person', 'people')}, "
            f"and this party's floor is {options.min_leaf}",
            "--min-leaf",
            people,
        )


def enforce(workspace: Workspace, state: wire.StudyState, submission: Submission) -> None:
    """Refuse, unless all that this study may still send is within the policy."""
    policy, erasure = policy_for(workspace.home, submission), workspace.record.erasure
    if erasure.places or erasure.is_pending:
        raise BeyondPolicy("People in this study were erased, so nothing more is sent.")
    if workspace.record.config.batch:
        return _enforce_on_batch(policy, workspace, state)
    if policy != workspace.record.policy and not has_sent_data(workspace):
        _adopt(workspace, policy)
    record = workspace.record
    policy.check_study(record.config)
    check_terms(record.config, policy.tightened(record.options))
    if submission.allow_repeat_release or (record.release and record.release.is_repeat_allowed):
        policy.check_repeating()
    is_matched = phase_of(state) != "aligning"
    policy.check_people(state.matched_rows if is_matched else record.table.rows)
    policy.check_columns(name for entry in entries_of(workspace) for name in entry.columns or ())
    if record.release:
        _check_release(policy, workspace)
    else:
        _check_plans(policy, workspace)
    rows = workspace.copy.rows("matched") if workspace.copy.has_rows("matched") else None
    if rows is not None or not is_matched:  # In between, nothing leaves before they are fetched.
        _check_people(policy, workspace, rows)


def _enforce_on_batch(policy: Policy, workspace: Workspace, state: wire.StudyState) -> None:
    """No row leaves, so the limits on a release do not apply, and one person may be scored."""
    policy.check_columns(workspace.record.table.all_columns)
    rows = workspace.copy.rows("matched") if workspace.copy.has_rows("matched") else None
    if workspace.copy.is_whole and (rows is not None or phase_of(state) == "aligning"):
        _check_opt_outs(policy, workspace, rows)


def check_reading(policy: Policy, path: Location, options: PartyOptions, dataset: Dataset) -> None:
    """The policy knows columns by name, so no option may take a listed column's name away."""
    words = {word for pattern in _SQL_NAMES for word in re.findall(pattern, options.query or "")}
    if barred := policy.barred(words - {dataset.id_name}):
        raise policy.refusal("never_release", f"--query names {quoted(barred)}")
    if hidden := [
        name for name in policy.marked(words) if not find_column(name, dataset.all_columns)
    ]:
        raise policy.refusal("sensitive", f"--query uses {quoted(hidden)} under another name")
    moves_header = options.header_row is not None or options.skip_lines
    if not moves_header or not (policy.never_release or policy.sensitive):
        return
    with suppress(InputError):
        usual = column_names(path, options.reader.replace(header_row=None, skip_lines=()))
        for key, find in (("never_release", policy.barred), ("sensitive", policy.marked)):
            if lost := set(find(usual)) - set(dataset.all_columns):
                flag = "--skip-lines" if options.header_row is None else "--header-row"
                raise policy.refusal(key, f"{flag} takes away the name {quoted(lost)}")


def warn_of_unknown_names(policy: Policy, columns: Collection[str]) -> None:
    """No error, as one policy serves many tables. But a misspelt name protects nothing."""
    for key in ("never_release", "sensitive"):
        if absent := [name for name in getattr(policy, key) if not named(columns, [name])]:
            progress.warn(
                f"The site policy's {key} lists {quoted(absent)}, which matches no column of this "
                "table. If the table has it under another name, that column is not protected."
            )


def _adopt(workspace: Workspace, policy: Policy) -> None:
    """From here on the study's defaults tighten to this policy."""
    before = list(_columns(workspace, workspace.record).features)
    if barred := policy.barred(before):
        progress.note(f"The site policy's never_release leaves out {quoted(barred)}.")
    workspace.update(policy=policy)


def _check_plans(policy: Policy, workspace: Workspace) -> None:
    """Before the release is made."""
    record = workspace.record
    policy.check_options(record.asked_options)
    dataset = _columns(workspace, record)
    policy.check_columns(dataset.labelled())
    _check_marked(policy, list(dataset.labelled()), dataset.sensitive)
    # These only differ where the policy changed after a step that rests on the old options.
    options, wanted = record.options, policy.tightened(record.options)
    policy.check_method(options.method)
    for name in ("max_risk", "max_disclosure"):
        if getattr(options, name) != getattr(wanted, name):
            raise policy.refusal(name, "this study began to send under a looser limit")


def _check_release(policy: Policy, workspace: Workspace) -> None:
    """The stored release, which may be sent again, and which every later step speaks about."""
    sent, label = workspace.record.release, workspace.record.table.label_name
    assert sent is not None
    columns = [*sent.kinds, *([] if label is None else [label])]
    policy.check_columns(columns)
    _check_marked(policy, columns, sent.sensitive)
    policy.check_measures(sent.metrics)
    if not policy.allow_share_units and ReleaseFile(workspace.release_file).manifest.shared_units:
        raise policy.refusal("allow_share_units", "this study's release shares its units")


def _check_marked(policy: Policy, columns: list[str], protected: tuple[str, ...]) -> None:
    if open_columns := [name for name in policy.marked(columns) if name not in protected]:
        raise policy.refusal("sensitive", f"this study does not protect {quoted(open_columns)}")


def _check_people(policy: Policy, workspace: Workspace, rows: Positions | None) -> None:
    """`rows` are those that were matched, once that is known."""
    if rows is not None:
        policy.check_people(int(workspace.copy.has_record(rows).sum()))
    _check_opt_outs(policy, workspace, rows)


def _check_opt_outs(policy: Policy, workspace: Workspace, rows: Positions | None) -> None:
    if excludes_anyone(policy, workspace.home):
        if workspace.record.table.is_numbered:
            raise BeyondPolicy(
                "Since this study began, people have opted out or were erased, and without IDs "
                "they cannot be found in it. Give --id in a new study or batch."
            )
        ids, id_matching = workspace.copy.ids(rows).drop_null(), workspace.record.config.id_matching
        if out := int(excluded(policy, workspace.home, ids, id_matching).sum()):
            raise BeyondPolicy(
                f"Since this study began, {counted(out, 'person', 'people')} in it opted out "
                "(the site policy's exclude_ids) or were erased, so nothing more is sent. A new "
                "study or batch will leave them out."
            )


def _columns(workspace: Workspace, record: Record) -> Dataset:
    return select_columns(workspace.copy.dataset(np.arange(1)), record.options)
