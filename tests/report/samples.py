"""Findings and previews to show, with every part open to change."""

from html.parser import HTMLParser

import numpy as np

from ppdm.common.data.dataset import Dataset
from ppdm.common.data.disguise import Disguise
from ppdm.common.data.table import Categories, Numbers, Table
from ppdm.common.model.metrics import (
    AuditMetrics,
    Cost,
    FeatureScore,
    JointPatterns,
    ModelMetrics,
    PartyMetrics,
    Report,
    Risk,
    RowCounts,
    SelectionMetrics,
)
from ppdm.common.model.release import Release
from ppdm.common.model.results import Results
from ppdm.common.model.tree import Feature, Node, Split, Tree
from ppdm.measures.utility.performance import evaluate
from ppdm.report.preview import preview_of

CLASSES = ("no", "yes")
ODD = "<b>x</b> [red]y =1+1 \"q' {{z}} :smile: \x1b[2J\u202e\n"


def scores(confusion=((180, 20), (10, 90)), classes=CLASSES):
    matrix = np.array(confusion)
    truth, predicted = np.nonzero(matrix)
    chances = np.eye(len(classes))[predicted]
    return evaluate(classes, truth.astype(np.int32), chances, matrix[truth, predicted])


def model(confusion=((180, 20), (10, 90)), classes=CLASSES, **changes):
    scored = scores(confusion, classes)
    metrics = ModelMetrics(
        leaves=3, artifactual_patterns=0.0, on_released=scored, on_original=scored
    )
    return metrics.replace(**changes)


def party(linkage=0.15, **changes):
    metrics = PartyMetrics(
        method="controlled-noise",
        settings={"strength": 0.5},
        max_risk=0.2,
        risk=Risk(linkage=linkage, interval=0.08, linkage_ci=(linkage * 0.9, linkage**0.9)),
        information_loss=0.12,
        unchanged_columns=0.25,
        hiding_failure=0.75,
        misses_cost=0.25,
        artifactual_patterns=0.05,
        original_patterns=20,
        released_patterns=16,
    )
    return metrics.replace(**changes)


def report(**changes):
    return Report(
        study="readmission",
        label="readmitted",
        classes=CLASSES,
        rows=RowCounts(matched=1000, train=700, test=300, unlabelled=0),
        parties={"hospital": party(), "insurer": party(0.1)},
        features=(
            FeatureScore(party="hospital", column="age", score=0.6, selected=True),
            FeatureScore(party="insurer", column="claims", score=0.4, selected=True),
            FeatureScore(party="insurer", column="region", score=0.01, selected=False),
        ),
        selection=SelectionMetrics(method="correlation", cutoff=0.3),
        patterns=JointPatterns(hiding_failure=0.6, misses_cost=0.4, artifactual_patterns=0.1),
        audit=AuditMetrics(rows=1000, columns=4),
        models={"cart": model()},
        settings={"class_weight": "none", "min_leaf": 10},
        versions={"ppdm": "0.1.0"},
    ).replace(**changes)


def tree(column="age", classes=CLASSES):
    return Tree(
        algorithm="cart",
        label="readmitted",
        classes=classes,
        features=(
            Feature(party="hospital", column=column, kind="number", units="real"),
            Feature(party="insurer", column="claims", kind="number", units="hidden"),
        ),
        nodes=(
            Node(
                people=700,
                weights=(460, 240),
                split=Split(feature=0, children=(1, 2), threshold=64.5),
            ),
            Node(people=400, weights=(380, 20)),
            Node(
                people=300,
                weights=(80, 220),
                split=Split(feature=1, children=(3, 4), percentile=40),
            ),
            Node(people=100, weights=(60, 40)),
            Node(people=200, weights=(20, 180)),
        ),
    )


def grown_tree(leaves, *, chain=False, classes=CLASSES):
    """A balanced tree, or one in which every split has a leaf on one side."""
    children = {(2 * i if chain else i): (2 * i + 1, 2 * i + 2) for i in range(leaves - 1)}
    weights = np.zeros((2 * leaves - 1, len(classes)), int)
    for index in reversed(range(len(weights))):
        if index in children:
            weights[index] = weights[list(children[index])].sum(axis=0)
        else:
            weights[index, index // 2 % len(classes)] = 10
    splits = {
        index: Split(feature=position, children=below, threshold=0.5)
        for position, (index, below) in enumerate(children.items())
    }
    return Tree(
        algorithm="cart",
        classes=classes,
        features=tuple(
            Feature(party="hospital", column=f"c{i}", kind="number", units="real")
            for i in range(leaves - 1)
        ),
        nodes=tuple(
            Node(people=sum(own), weights=own, split=splits.get(index))
            for index, own in enumerate(weights.tolist())
        ),
    )


def results(trees=None, **changes):
    return Results(
        report=report(**changes),
        trees={"cart": tree()} if trees is None else trees,
        costs={"cart": Cost(seconds=0.5, peak_memory_mb=12)},
    )


def odd_results():
    """Every text that a user or a server chooses is hostile."""
    classes = (ODD, "yes")
    return results(
        trees={"cart": tree(ODD, classes)},
        study=ODD,
        label=ODD,
        classes=classes,
        parties={ODD: party(method=ODD, settings={ODD: [ODD]})},
        features=(FeatureScore(party=ODD, column=ODD, score=0.5, selected=True),),
        selection=SelectionMetrics(method=ODD, note=ODD),
        audit=AuditMetrics(reason=ODD),
        models={"cart": model(classes=classes), ODD: model(classes=classes, variant=ODD)},
        settings={ODD: {ODD: ODD}},
        versions={ODD: ODD},
        warnings=(ODD,),
        notes=(ODD,),
    )


def preview(before=None, after=None, *, disguise=None, metrics=None, limit=None, **dataset):
    """`after` is in real units."""
    if before is None:
        rng = np.random.default_rng(1)
        age = rng.integers(20, 90, 200).astype(float)
        before = {"age": Numbers(age), "town": Categories.of(["Ayr", "Ely", None, "Ayr"] * 50)}
        after = {**before, "age": Numbers(age + rng.normal(0, 5, 200))}
    disguise = disguise or Disguise()
    release = Release(disguise.apply(Table(after or before)), disguise, metrics or party())
    return preview_of(Dataset(Table(before), **dataset), release, max_hiding_failure=limit)


def words(answer):
    return " ".join([answer.headline, *answer.details])


class Page(HTMLParser):
    """What a page's markup holds."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self._texts = [], [], []
        self.feed(html)
        self.text = " ".join("".join(self._texts).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        if self.lasttag != "style":
            self._texts.append(data)
