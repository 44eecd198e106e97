"""What the server keeps of a mined study, and each reader's view of it."""

from __future__ import annotations

import hmac
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import Field

from ppdm.common.basics.documents import load_document
from ppdm.common.basics.files import write_atomically
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.names import qualified, unqualified
from ppdm.common.model.linear import LinearModel
from ppdm.common.model.metrics import Cost, ModelMetrics, Report
from ppdm.common.model.results import Results
from ppdm.common.model.scorecard import OthersPoints, Scorecard
from ppdm.common.model.tree import Node, Tree
from ppdm.common.model.units import in_real_units, with_conditions_of, with_hidden_units
from ppdm.report.notes import notes_for
from ppdm.server.store.merge import Merge
from ppdm.server.store.study import Study

OpaqueNames = Mapping[str, Mapping[str, str]]


class StoredResults(Frozen):
    format: Literal[1] = 1
    report: Report
    trees: dict[str, Tree]
    """In released units. These never leave the server whole."""
    shown_trees: dict[str, Tree]
    """The same trees as anyone may see them: in real units where shared, else hidden."""
    costs: dict[str, Cost]
    label_holders: tuple[str, ...]
    linear: dict[str, LinearModel] = Field(default_factory=dict)
    """In released units. A party gets its own terms alone."""
    is_scored: bool = False
    exact_models: dict[str, ModelMetrics] = Field(default_factory=dict)
    """Without the noise that parties are shown. Only a simulation keeps them."""
    scorecard: Scorecard | None = None
    others_points: tuple[OthersPoints, ...] = ()

    @classmethod
    def load(cls, path: Path) -> StoredResults:
        return load_document(cls, path)

    def save(self, path: Path) -> None:
        """With the notes that its report calls for."""
        noted = self.replace(report=self.report.replace(notes=notes_for(self.report)))
        write_atomically(path, noted.model_dump_json().encode())

    def trees_for(self, reader: str | None) -> dict[str, Tree]:
        """A party's own conditions stay in released units, for it to undisguise."""
        if reader is None:
            return self.shown_trees
        return {
            name: with_conditions_of(reader, self.trees[name], shown)
            for name, shown in self.shown_trees.items()
        }

    def view_for(self, reader: str | None) -> Results:
        return Results(
            report=self.report,
            trees=self.trees_for(reader),
            linear={
                n: m.part_of(reader, with_intercept=True) for n, m in self.linear.items() if reader
            },
            costs=self.costs,
            is_scored=self.is_scored,
            scorecard=self.scorecard,
            others_points=self.others_points,
        )


def kept_and_shown(grown: Tree, study: Study, merge: Merge) -> tuple[Tree, Tree]:
    """A tree fresh from mining, as the server keeps it and as anyone may see it."""
    features = []
    for feature in grown.features:
        party, column = unqualified(feature.column)
        features.append(feature.replace(party=party, column=column))
    tree = grown.replace(label=study.config.label, features=tuple(features))
    opaque = _opaque_names(tree, study, merge)
    shown = tree = _in_opaque_order(tree, opaque)
    for party, manifest in merge.manifests.items():
        if manifest.shared_units is None:
            shown = with_hidden_units(shown, party, opaque)
        else:
            shown = in_real_units(shown, party, manifest.shared_units, manifest.blended)
    return tree, shown


def with_parties(fitted: LinearModel) -> LinearModel:
    """A linear model fresh from mining, as the server keeps it."""
    terms = []
    for term in fitted.terms:
        party, column = unqualified(term.column)
        terms.append(term.replace(party=party, column=column))
    return fitted.replace(terms=tuple(terms))


def _opaque_names(tree: Tree, study: Study, merge: Merge) -> OpaqueNames:
    """Numbered in an order that only the column's owner and the server can work out."""
    used, opaque = {feature.name for feature in tree.features}, {}
    for party, release in merge.releases.items():
        key = study.participants[party].uploads["release"]
        for name, column in release.cells.columns.items():
            if qualified(party, name) in used:
                digests = {
                    c: hmac.digest(key, f"{name}\0{c}".encode(), "sha256")
                    for c in column.categories
                }
                ordered = enumerate(sorted(digests, key=digests.__getitem__), 1)
                opaque[qualified(party, name)] = {c: f"category {i}" for i, c in ordered}
    return opaque


def _in_opaque_order(tree: Tree, opaque: OpaqueNames) -> Tree:
    """Reorder codes, branches and nodes, whose order would betray the alphabet's."""
    features, new_codes = [], []
    for feature in tree.features:
        shown = [opaque[feature.name][names[0]] for names in feature.categories]
        order = sorted(range(len(shown)), key=lambda code: (len(shown[code]), shown[code]))
        features.append(feature.replace(categories=tuple(feature.categories[i] for i in order)))
        new_codes.append({old: new for new, old in enumerate(order)})

    nodes: list[Node] = []
    queue = [0]
    for index in queue:
        node = tree.nodes[index]
        if split := node.split:
            groups = [sorted(new_codes[split.feature][c] for c in group) for group in split.groups]
            order = list(range(len(split.children)))
            if groups:
                order.sort(key=lambda branch: (not groups[branch], groups[branch]))
            reordered = split.replace(
                children=tuple(range(len(queue), len(queue) + len(order))),
                groups=tuple(tuple(groups[branch]) for branch in order) if groups else (),
                other=order.index(split.other),
                missing=order.index(split.missing),
            )
            node = node.replace(split=reordered)
            queue += [split.children[branch] for branch in order]
        nodes.append(node)
    return tree.replace(features=tuple(features), nodes=tuple(nodes))
