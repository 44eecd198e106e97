"""A party's entry into a study: the terms, the copy of its table, and its options."""

from __future__ import annotations

from pathlib import Path

from ppdm.client.columns import check_releasable, options_like, read_for_study
from ppdm.client.connection import terms_of
from ppdm.client.study_key import stretched_secret
from ppdm.client.submission import Steward, Submission
from ppdm.client.workspace import Copy, Record, Sent, Workspace
from ppdm.common import progress
from ppdm.common.errors import InputError, PrivacyRefusal
from ppdm.common.holding import Holding
from ppdm.common.options import DEFAULT_MAX_RISK, PartyOptions, ReaderOptions
from ppdm.common.reading.ids import matching_ids
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.sanitizers.registry import sanitizer_for

_FIXED_BY_TOKENS = {"id", *ReaderOptions.model_fields}
_NEVER_FIXED = {"allow_publish", "no_audit", "shared_secret"}


def enter(
    home: Path,
    workspace: Workspace,
    state: wire.StudyState,
    submission: Submission,
    steward: Steward,
) -> None:
    """Check all that can be checked here, get the steward's approval, and take the copy."""
    terms, source, options = terms_of(state), submission.source, submission.options
    if workspace.exists:
        options = options.over(workspace.record.given_options)
    trained_in = _earlier_record(home, state)
    if earlier := trained_in and trained_in.release:
        options = options_like(earlier.preview, options)
        # The server chooses the earlier study, so that can tighten the ceiling but not loosen it.
        if (ceiling := earlier.preview.figures.max_risk or 1) < DEFAULT_MAX_RISK:
            options = options.over({"max_risk": ceiling})
    sanitizer_for(options.method, options.settings)
    secret = stretched_secret(options.shared_secret) if options.shared_secret else b""

    stamp = _stamp(source)
    if isinstance(source, Path):
        progress.step("Reading the table")
        source = read_for_study(source, options, None if earlier else terms.label)
    matching_ids(source, terms.id_matching)
    check_releasable(source, options)
    if earlier:
        _check_like(source, earlier, options, state)
    steward.approve_terms(terms, source, options)

    workspace.store_table(source)
    copy = Copy(
        rows=source.rows,
        id_name=source.id_name,
        label_name=None if source.label is None else source.label_name,
        all_columns=source.all_columns,
        file_stamp=stamp,
    )
    record = Record(
        terms=terms,
        given_options=options.given(),
        table=copy,
        model_from_uid=state.model_from_uid,
        predicts_everyone=bool(trained_in and trained_in.table.label_name),
        secret=secret.hex(),
    )
    workspace.save(record)


def changes_the_copy(workspace: Workspace, submission: Submission) -> bool:
    return bool(_changed(workspace.record, submission.options) & _FIXED_BY_TOKENS)


def resume(
    workspace: Workspace, state: wire.StudyState, submission: Submission, *, keyed: bool
) -> None:
    """Take up a study again. An option can change until what it governs has left."""
    record, given = workspace.record, submission.options
    if terms_of(state).replace(deadline=None) != record.terms.replace(deadline=None):
        raise PrivacyRefusal("The study's terms are not those that this party agreed to.")
    changed = _changed(record, given)
    if fixed := changed - _NEVER_FIXED if record.release else changed & _FIXED_BY_TOKENS:
        left = "release" if record.release else "list of people"
        flags = ", ".join(sorted(f"--{name.replace('_', '-')}" for name in fixed))
        raise InputError(
            f"This study's {left} is already fixed, so {flags.replace('--settings', '--set')} "
            "can no longer change. Run the command again with the options that it had, or none."
        )
    options, secret = given.over(record.given_options), record.secret
    sanitizer_for(options.method, options.settings)
    if given.shared_secret:
        secret = stretched_secret(given.shared_secret).hex()
        if keyed and secret != record.secret:
            raise InputError(
                "This party's tokens have already left, with another shared secret or none."
            )
    if _stamp(submission.source) not in (None, record.table.file_stamp):
        progress.warn(
            "The file has changed. The study goes on with the copy from the first submit."
        )
    workspace.update(given_options=options.given(), secret=secret)


def earlier_release(home: Path, record: Record) -> Sent | None:
    """The release whose mask and settings a `model_from` study uses."""
    return Workspace(home, record.model_from_uid).record.release if record.model_from_uid else None


def _earlier_record(home: Path, state: wire.StudyState) -> Record | None:
    if not state.model_from_uid:
        return None
    earlier, name = Workspace(home, state.model_from_uid), terms_of(state).model_from
    if not earlier.exists or earlier.record.terms.name != name or earlier.record.release is None:
        raise InputError(
            f"This study scores new people with the trees of {name!r}, which needs the mask from "
            f"that study, and {home} does not hold it. Use the --home that took part in it."
        )
    return earlier.record


def _check_like(
    holding: Holding, earlier: Sent, options: PartyOptions, state: wire.StudyState
) -> None:
    name = terms_of(state).model_from
    if options.method != earlier.preview.figures.method:
        raise InputError(
            f"The trees of {name!r} need its method, {earlier.preview.figures.method}."
        )
    kinds = {column.name: column.kind for column in earlier.preview.columns}
    for column in (*kinds, *holding.features):
        if column not in kinds:
            raise InputError(
                f"{column!r} was not released to {name!r}. Leave it out, or spell it as then."
            )
        if column not in holding.features:
            raise InputError(f"The trees of {name!r} need the column {column!r}.")
        found = holding.features[column]
        if found.kind != kinds[column] and not found.missing.all():
            raise InputError(
                f"{column!r} was a {kinds[column]} in {name!r}, and is now a {found.kind}."
            )


def _changed(record: Record, given: PartyOptions) -> set[str]:
    before, after = record.options, given.over(record.given_options)
    if before.max_risk is None and after.max_risk == DEFAULT_MAX_RISK:
        before = before.replace(max_risk=DEFAULT_MAX_RISK)
    return {name for name, value in after if value != getattr(before, name)}


def _stamp(source: Path | Holding) -> tuple[int, int] | None:
    if isinstance(source, Path) and source.is_file():
        return source.stat().st_size, source.stat().st_mtime_ns
    return None
