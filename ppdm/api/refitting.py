"""Fit a study's ratios again, from the noisy tables that its report keeps."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ppdm.api.outcomes import StudyOutcome
from ppdm.common.basics.decoding import decoded
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import quoted, unknown
from ppdm.common.model.analysis_plan import AnalysisPlan
from ppdm.common.model.metrics import Report
from ppdm.mining.from_counts.tabulation.ratios import level_named, ratios
from ppdm.report.count_files import ratios_frame


def refit(
    study: StudyOutcome | Mapping[str, Any] | str | PathLike[str],
    *,
    odds_ratios: Sequence[str] = (),
    hazard_ratios: Sequence[str] = (),
    reference: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Ratios for some of a study's covariates, or against other references. It costs no epsilon.

    `study` is a result, its output folder, or its report.json. Give `odds_ratios` or
    `hazard_ratios`, as in the study file. The frame has the columns of their CSV file.
    """
    report = _report_of(study)
    if (tables := report.noisy_tables) is None:
        raise InputError(
            f"The report of {report.study!r} keeps no noisy tables. Only a study with odds_ratios "
            "or hazard_ratios does, from ppdm 0.3 on."
        )
    if bool(odds_ratios) == bool(hazard_ratios):
        raise InputError("Give the covariates in one of odds_ratios and hazard_ratios.")
    kind, names = ("odds", odds_ratios) if odds_ratios else ("hazard", hazard_ratios)
    names = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    keys = {key: own for key, own in report.settings.items() if key in AnalysisPlan.model_fields}
    plan = AnalysisPlan.checked(keys, "The report's settings")
    # Hazard ratios count all that odds ratios need, but not the other way round.
    lists = [plan.hazard_ratios, *[plan.odds_ratios] * (kind == "odds")]
    if not any(set(names) <= set(own) for own in lists):
        counted = dict.fromkeys(name for own in lists for name in own)
        if absent := [name for name in names if name not in counted]:
            raise InputError(f"{kind}_ratios: {unknown('covariate', absent[0], counted)}")
        raise InputError(f"The study never counted {quoted(names)} together. Ask a new study.")
    given = AnalysisPlan.checked(keys | {"reference": reference or {}}, "refit").reference
    for name, level in given.items():
        if name not in names:
            raise InputError(f"reference: {unknown('covariate', name, names)}")
        if level_named(tables.variables[name], level) is None:
            levels = tables.variables[name].names
            raise InputError(f"reference of {name!r}: {unknown('level', str(level), levels)}")
    of_odds, of_hazards = (names, []) if kind == "odds" else ([], names)
    found = ratios(tables, of_odds, of_hazards, plan.reference | given)
    for warning in found["warnings"]:
        warnings.warn(warning, stacklevel=2)
    return ratios_frame(kind, found.get(f"{kind}_ratios", ()), found[f"{kind}_model"])


def _report_of(study: StudyOutcome | Mapping[str, Any] | str | PathLike[str]) -> Report:
    if isinstance(study, StudyOutcome | Mapping):
        return Report.checked(
            study if isinstance(study, Mapping) else study.to_dict(), "The report"
        )
    path = Path(study).expanduser()
    path = path / "report.json" if path.is_dir() else path
    try:
        return Report.from_json(decoded(path.read_bytes(), path), str(path))
    except OSError as error:
        raise InputError(
            f"{path} cannot be read: {error.strerror}. Give a study's output folder."
        ) from None
