"""Release a joint study's chosen columns, with at least the noise that was calibrated."""

from __future__ import annotations

from dataclasses import replace

from numpy.random import Generator
from pydantic import JsonValue

from ppdm.client.steps.due_step import DueStep
from ppdm.client.steps.releasing import send_release
from ppdm.client.store.record import Calibrated, Record
from ppdm.client.store.selection import as_categories
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.basics.names import find_column
from ppdm.common.data.dataset import Dataset
from ppdm.common.model.options import Protection
from ppdm.common.model.release import Release
from ppdm.common.protocol.release_file import ReleasePlan
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.sanitizers.base import Sanitizer
from ppdm.sanitizers.protection import protect
from ppdm.sanitizers.registry import sanitizer_for
from ppdm.sanitizers.tuning.coverage import Coverage
from ppdm.sanitizers.tuning.ladder import at_strength, setting_at
from ppdm.sanitizers.tuning.reuse import EarlierCells


def take(due: DueStep) -> wire.StudyState:
    plan, _ = due.request(wire.DOWNLOAD_KIND_RELEASE_PLAN, ReleasePlan)
    record = due.workspace.record
    calibrated, ceiling = record.calibrated, record.config.max_joint_risk
    if calibrated is None or plan.bound > ceiling:
        raise PrivacyRefusal(
            "The server's plan does not meet the joint ceiling that this party agreed to, so "
            "nothing was released. Tell the operator."
        )
    if record.release is None:
        due.workspace.update(release_plan=plan)
    elif plan != record.release_plan:
        raise PrivacyRefusal("The server's request is not the one that this party has answered.")
    chosen = list(filter(None, (find_column(name, calibrated.kinds) for name in plan.columns)))

    def as_planned(
        dataset: Dataset, protection: Protection, rng: Generator, cells: EarlierCells | None
    ) -> Release:
        def protected(at_least: dict[str, JsonValue]) -> Release:
            return protect(dataset, protection, rng, at_least=at_least, earlier=cells)

        sanitizer = _as_calibrated(record, calibrated, dataset)
        release = protected(setting_at(plan.strength, sanitizer, dataset, ceiling))
        if sanitizer.independent_columns or not dataset.features:
            return release
        coverage = _coverage(due.workspace, calibrated, plan, chosen)
        return coverage.held(dataset, release, None if cells else protected)

    return send_release(due, as_planned, only=chosen)


def _coverage(
    workspace: Workspace, calibrated: Calibrated, plan: ReleasePlan, chosen: list[str]
) -> Coverage:
    copy = workspace.copy.dataset(workspace.copy.rows("matched"))
    codes = [name for name in chosen if calibrated.kinds[name] == "category"]
    features = as_categories(copy.features, codes)
    dataset = replace(copy, features=features, sensitive=calibrated.sensitive)
    dataset = dataset.releasing_only(chosen)
    sanitizer = sanitizer_for(calibrated.method, calibrated.settings)
    ceiling = workspace.record.config.max_joint_risk
    return Coverage(dataset, at_strength(plan.strength, sanitizer, dataset, ceiling), plan.bound)


def _as_calibrated(record: Record, calibrated: Calibrated, dataset: Dataset) -> Sanitizer:
    """The bound covers one method, and the same with more noise or fewer columns."""
    options = record.options
    now = sanitizer_for(options.method, options.settings)
    then = sanitizer_for(calibrated.method, calibrated.settings)
    free = dict.fromkeys(name for name in (then.main_setting, then.sensitive_setting) if name)
    is_same_method = type(now) is type(then) and _is_at_least(
        now.replace(**free), then.replace(**free)
    )
    if dataset.features and not is_same_method:
        flags = [f"--method {calibrated.method}"]
        flags += [f"--set {name}={value}" for name, value in calibrated.settings.items()]
        raise InputError(
            f"The joint bound was calibrated for {' '.join(flags)}. Submit with that; only more "
            "noise or fewer columns are still possible."
        )
    for name, column in dataset.features.items():
        if column.kind != calibrated.kinds[name]:
            raise InputError(
                f"The joint bound was calibrated with {name!r} as a {calibrated.kinds[name]}. "
                "Submit with the --categorical options that you gave then, or --drop the column."
            )
    return now


def _is_at_least(now: Sanitizer, then: Sanitizer) -> bool:
    return then.at_least(now) == now.at_least(now)
