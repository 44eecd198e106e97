"""Set a batch's predictions against the labels in the holder's own file. Nothing leaves for it."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

from ppdm.client.entry.identifying import numbered
from ppdm.client.governance.fingerprints import released_people
from ppdm.client.governance.pseudonyms import People
from ppdm.client.scoring.predictions import COMBINED
from ppdm.client.scoring.trained import TrainedStudy
from ppdm.client.submission import Submission
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.files import write_atomically
from ppdm.common.basics.names import find_column, quoted, unknown
from ppdm.common.basics.text import counted
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Categories, Codes, Column, Floats, Numbers
from ppdm.common.model.bands import MISSING, OTHER, Bands
from ppdm.common.model.options import ColumnRoles
from ppdm.common.model.validation import Checked, Group, Validation
from ppdm.common.protocol.scoring import ScoringPlan
from ppdm.measures.anonymity.small_classes import pooled_but
from ppdm.measures.utility.risk_scores import exact_table, macro_scores, risk_scores
from ppdm.readers.as_trained import as_trained
from ppdm.readers.matchable import load_matchable
from ppdm.readers.people.roles import ROW_NUMBERS
from ppdm.report.pages import render

_FILES = ("validation.json", "validation.html")
_MOST_GROUPS, _LEAST_PEOPLE = 12, 10


def read_labels(submission: Submission, trained: TrainedStudy, by: str | None) -> Dataset | None:
    """With `by` as its only feature. Read afresh, as outcomes may come long after the scoring."""
    record, origin = trained.workspace.record, submission.source
    config, options = record.config, submission.options.over(trained.options())
    assert not isinstance(origin, Dataset)
    keep = (by or options.id or ROW_NUMBERS,)
    numeric = bool(config.label_bands)
    roles = ColumnRoles(id=options.id, label=config.label, numeric_label=numeric, keep=keep)
    dataset = load_matchable(origin, roles, options, config.match_on, lenient=True)
    if by and not find_column(by, dataset.features):
        others = set(dataset.all_columns) - {dataset.id_name, dataset.label_name}
        raise InputError(f"--by: {unknown('column', by, sorted(map(str, others)))}")
    if dataset.label is None or dataset.label.missing.all():
        if by:
            raise InputError(
                f"--by compares predictions with {config.label!r}, which this table lacks."
            )
        return None
    return dataset


def write_validation(
    out: Path,
    labelled: Dataset | None,
    trained: TrainedStudy,
    plan: ScoringPlan,
    predictions: pd.DataFrame,
    batch: str,
) -> list[str]:
    """The result is lines for the summary."""
    for name in _FILES:  # An earlier batch's would pass for this one's.
        (out / name).unlink(missing_ok=True)
    if labelled is None:
        return _on_the_cohort(trained)
    try:
        validation = _validation(labelled, trained, plan, predictions, batch)
    except InputError as error:  # The predictions stand without it.
        return [f"The predictions were not validated. {error}"]
    write_atomically(out / _FILES[0], validation.model_dump_json(indent=2).encode())
    write_atomically(out / _FILES[1], render("validation.html", validation=validation).encode())
    areas = [f"{name} {m.auc:.3f}" for name, m in validation.models.items() if m.auc is not None]
    people = counted(validation.people, "person", "people")
    return [
        *validation.warnings,
        *[f"AUC on the {people} with a label: {', '.join(areas)}."] * bool(areas),
        f"The validation is in {out / _FILES[1]}.",
    ]


def _on_the_cohort(trained: TrainedStudy) -> list[str]:
    """Leaving the others unscored would show who meets another party's conditions."""
    cohort = trained.workspace.record.config.cohort
    return [
        f"The study counted only its cohort, by {quoted(cohort)}. People outside it are scored "
        "too, and their risks may be far off."
    ] * bool(cohort)


def _validation(
    labelled: Dataset, trained: TrainedStudy, plan: ScoringPlan, frame: pd.DataFrame, batch: str
) -> Validation:
    study, classes = trained.workspace, plan.classes
    config, bands = study.record.config, study.record.label_bands
    labelled = numbered(labelled, f"{config.name}/{batch}")
    assert labelled.ids is not None and labelled.label is not None
    try:
        label = bands.banded(labelled.label) if bands else labelled.label
    except ValueError:
        raise InputError(f"{config.label!r} does not hold numbers alone.") from None
    read = as_trained(config.label, label, "category", classes)
    assert isinstance(read, Categories)
    if kept := study.record.kept_classes:
        read = pooled_but(read, kept)
    truth = read.codes_in(classes)
    place = pd.Index(frame.iloc[:, 0]).get_indexer(labelled.ids.to_pandas())
    is_scored = np.append(frame.iloc[:, 1].notna(), False)[place]
    if not len(rows := np.flatnonzero(is_scored & (truth >= 0))):
        raise InputError(
            f"Nobody who was scored has one of the study's classes of {config.label!r}."
        )
    warnings = _on_the_cohort(trained)
    if strays := int((is_scored & (truth < 0) & ~read.missing).sum()):
        warnings.append(f"{counted(strays, 'label')} outside the study's classes did not count.")
    known = np.isin(People(study.home).pseudonyms(labelled.ids.take(rows)), released_people(study))
    if known.any() and not study.record.table.is_numbered:
        people = counted(int(known.sum()), "person", "people")
        warnings.append(
            f"The study was trained or tested on {people} here, which flatters the models."
        )
    truth, risks = truth[rows], {}
    for model in (*config.classifiers, COMBINED):
        if {*(columns := [f"{model} P({name})" for name in classes])} <= {*frame.columns}:
            risks[model] = frame[columns].to_numpy(float)[place[rows]]
    outcomes = [classes.index(plan.event)] if plan.event else list(range(len(classes)))

    def checked(among: Codes | slice) -> dict[str, Checked]:
        return {n: _checked(truth[among], r[among], outcomes, classes) for n, r in risks.items()}

    by, groups = next(iter(labelled.features), None), []
    if by is not None:
        codes, levels = _levels(by, labelled.features[by].take(rows))
        for code in np.unique(codes):
            among = np.flatnonzero(codes == code).astype(np.int32)
            groups.append(Group(level=levels[code], people=len(among), models=checked(among)))
    return Validation(
        study=config.name,
        batch=batch,
        label=config.label,
        event=plan.event,
        people=len(rows),
        models=checked(slice(None)),
        by=by,
        subgroups=groups,
        warnings=warnings,
    )


def _checked(truth: Codes, risks: Floats, outcomes: list[int], classes: tuple[str, ...]) -> Checked:
    scores = [risk_scores(*exact_table(truth == each, risks[:, each])) for each in outcomes]
    found = dict(scores[0] if len(scores) == 1 else macro_scores(scores))
    if len(scores) == 1:  # It is known even where everyone has one class.
        found["brier"] = float(np.mean((risks[:, outcomes[0]] - (truth == outcomes[0])) ** 2))
    return Checked(
        **found,
        observed={classes[each]: int((truth == each).sum()) for each in outcomes},
        expected={classes[each]: float(risks[:, each].sum()) for each in outcomes},
    )


def _levels(name: str, column: Column) -> tuple[Codes, tuple[str, ...]]:
    """A number with many values in quarters, and categories with the rare ones together."""
    if isinstance(column, Numbers):
        known = column.values[~column.missing]
        units = {"named": len(distinct := np.unique(known)), "values": distinct.tolist()}
        if len(distinct) > _MOST_GROUPS:
            cuts = np.unique(np.quantile(known, [0.25, 0.5, 0.75], method="higher"))
            units = {"named": len(cuts) + 1, "cuts": cuts.tolist()}
    else:
        counts = column.counts()
        commonest = np.argsort(-counts, kind="stable")[:_MOST_GROUPS]
        named = {column.names[c] for c in commonest if counts[c] >= _LEAST_PEOPLE} - {
            OTHER,
            MISSING,
        }
        units = {"named": len(named), "categories": sorted(named)}
    bands = Bands.model_validate({"party": "", "column": name, "kind": column.kind, **units})
    return bands.codes(column), bands.names
