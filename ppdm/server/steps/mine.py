"""Mine the merged releases: split, select, train, score, and predict the unlabelled."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ppdm.common.basics.errors import InputError, StudyFailed
from ppdm.common.basics.files import replacing
from ppdm.common.basics.names import unqualified
from ppdm.common.basics.versions import library_versions
from ppdm.common.data.split import split_rows
from ppdm.common.data.table import Categories, Floats, Positions
from ppdm.common.model.bands import Bands
from ppdm.common.model.metrics import (
    AuditMetrics,
    FeatureScore,
    JointPatterns,
    ModelMetrics,
    Report,
    RowCounts,
)
from ppdm.common.model.predictions import write_predictions
from ppdm.common.model.study_config import MiningSettings
from ppdm.measures.utility.performance import evaluate
from ppdm.mining.from_counts.event import chosen_event
from ppdm.mining.labels import check_label
from ppdm.mining.training import Trained, train
from ppdm.server.steps.auditing.alternatives import trees_to_audit
from ppdm.server.steps.auditing.blurring import noise_for
from ppdm.server.steps.base import Handler
from ppdm.server.steps.count_results import reported_settings
from ppdm.server.steps.matching.matches import matching_of
from ppdm.server.store.merge import Merge, side_by_side
from ppdm.server.store.results import StoredResults, kept_and_shown, with_parties
from ppdm.server.store.step_records import Counted
from ppdm.server.store.study import Study

_BLOCK_ROWS = 2_000_000


def mine(
    study: Study, selection: MiningSettings | None = None, alternatives: int = 0
) -> StoredResults:
    """`selection` stands in for the study's own settings, where screening has selected."""
    config, merge = study.config, Merge(study)
    label = merge.label()
    training, testing, unlabelled = split_rows(label, config.test_share)
    released = side_by_side({p: dict.fromkeys(own.features) for p, own in merge.manifests.items()})
    predictors = config.predictors_among(released, study.label_holders)
    _check_minable(study, predictors, label, len(training), len(testing))
    trained = train(
        merge.features(training, predictors),
        label.take(training),
        selection or config.mining,
        group_statistics=merge.spread(training),
        noise=merge.noise(),
        alternatives=alternatives,
    )
    trained = _with_noisy_class_weights(study, trained, label.take(training))
    scores = {
        name: evaluate(label.names, label.codes[testing], probabilities)
        for name, probabilities in _predict(trained, merge, testing).items()
    }
    if len(unlabelled):
        with replacing(study.predictions_file) as file:
            write_predictions(file, _predict(trained, merge, unlabelled))

    trees = {
        name: kept_and_shown(tree, study, merge)
        for name, tree in trees_to_audit(trained, study).items()
    }
    warnings = [*merge_warnings(study, merge), *trained.warnings]
    settings = reported_settings(study)
    report = Report(
        matching=matching_of(study),
        study=study.name,
        label=config.label,
        classes=label.names,
        event=_event(study, label),
        rows=RowCounts(
            matched=len(label), train=len(training), test=len(testing), unlabelled=len(unlabelled)
        ),
        parties=merge.party_metrics(),
        features=_ranking(trained),
        selection=trained.selection,
        patterns=JointPatterns(),
        audit=AuditMetrics(exact_counts=0),
        models={
            name: ModelMetrics(
                leaves=len(model.tree.leaves) if model.tree else None,
                on_released=scores[name],
                variant=model.variant,
                reason=model.reason,
            )
            for name, model in trained.models.items()
        },
        settings=settings | {"min_leaf": config.leaf_size(len(training))},
        versions=library_versions(),
        warnings=tuple(warnings),
    )
    return StoredResults(
        report=report,
        trees={name: kept for name, (kept, _) in trees.items()},
        shown_trees={name: shown for name, (_, shown) in trees.items()},
        costs={name: model.cost for name, model in trained.models.items()},
        label_holders=tuple(study.label_holders),
        linear={name: with_parties(m.linear) for name, m in trained.models.items() if m.linear},
    )


def _event(study: Study, label: Categories) -> str | None:
    """One for all of a study's models. Its noisy counts came first, so their choice stands."""
    if len(label.names) != 2:
        return None
    if study.config.has_noisy_answers and (event := Counted.of(study).event) in label.names:
        return event
    sizes = [*noise_for(study, "class sizes")(label.counts().astype(np.float64)), 0, 0]
    listed = Bands.listed("", "", "category", label.names).replace(sizes=sizes)
    return label.names[chosen_event(study.config, listed)]


def _with_noisy_class_weights(study: Study, trained: Trained, label: Categories) -> Trained:
    """Balanced weights would give the exact size of each class."""
    sizes = np.maximum(noise_for(study, "class sizes")(label.counts().astype(np.float64)), 1)
    weight_of = dict(zip(label.names, (sizes.mean() / sizes).tolist(), strict=True))

    def noisy(model: Any) -> Any:
        if model is None or model.class_weights is None:
            return model
        return model.replace(class_weights=[weight_of[name] for name in model.classes])

    models = {
        name: replace(
            each,
            tree=noisy(each.tree),
            linear=noisy(each.linear),
            alternatives=tuple(map(noisy, each.alternatives)),
        )
        for name, each in trained.models.items()
    }
    return replace(trained, models=models)


def _check_minable(
    study: Study, predictors: Sequence[str], label: Categories, training: int, test: int
) -> None:
    try:
        check_label(study.config.label, label)
    except InputError as error:
        raise StudyFailed(f"Among the matched people: {error}") from None
    if not predictors:
        raise StudyFailed(
            "No party released a column besides the label, so nothing can be learned."
        )
    min_leaf = study.config.leaf_size(training)
    if training < min_leaf or test == 0:
        raise StudyFailed(
            f"Too few matched people have a label: {training} to train on and {test} to test. "
            f"A rule must rest on at least min_leaf = {min_leaf} people, and one must be left to "
            "test it. Bring more people, or change min_leaf or test_share."
        )


def _predict(trained: Trained, merge: Merge, rows: Positions) -> dict[str, Floats]:
    blocks: dict[str, list[Floats]] = {name: [] for name in trained.models}
    for block in np.array_split(rows, -(-len(rows) // _BLOCK_ROWS)):
        table, spread = merge.features(block), merge.spread(block)
        for name, model in trained.models.items():
            blocks[name].append(model.probabilities(table, spread))
    return {name: np.concatenate(parts) for name, parts in blocks.items()}


def _ranking(trained: Trained) -> tuple[FeatureScore, ...]:
    selected, ranking = set(trained.selected), []
    for name, value in trained.scores.items():
        party, column = unqualified(name)
        ranking.append(
            FeatureScore(party=party, column=column, score=value, selected=name in selected)
        )
    return tuple(ranking)


def merge_warnings(study: Study, merge: Merge) -> list[str]:
    return [study.warning] * bool(study.warning) + [
        f"{party} rotated its numbers. Each of those columns is a mix of all of them, so its name "
        "in a rule or the ranking does not mean the original column."
        for party, manifest in merge.manifests.items()
        if manifest.blended
    ]


HANDLER = Handler(conclude=lambda study: mine(study).save(study.mined_file), is_heavy=True)
