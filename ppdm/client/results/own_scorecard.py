"""A party's view of the scorecard, and a label holder's private models. None of it leaves."""

from __future__ import annotations

import numpy as np

from ppdm.client.steps.answering.counted_rows import held_out_rows
from ppdm.client.store.own_bands import OwnBands
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics import progress
from ppdm.common.basics.documents import load_document
from ppdm.common.basics.files import write_atomically
from ppdm.common.basics.names import find_column, match_column, qualified, unqualified
from ppdm.common.data.table import Codes, Positions, Table
from ppdm.common.model.bands import Bands
from ppdm.common.model.results import Results
from ppdm.common.model.scorecard import OthersPoints, Scorecard
from ppdm.mining.from_counts.scorecard.boosted import Boosted, most_rows
from ppdm.mining.from_counts.scorecard.combined import Combined, combine

_FILE = "combined.json"


def stored_combined(workspace: Workspace) -> Combined | None:
    """Only the scorecard's `holder` has the others' points in it."""
    path = workspace.folder / _FILE
    return load_document(Combined, path) if path.exists() else None


def with_own_scorecard(results: Results, workspace: Workspace, seat: str) -> Results:
    if (scorecard := results.scorecard) is None:
        return results
    report, party = results.report, workspace.record.config.party_of(seat)
    tables = results.others_points if party == scorecard.holder else ()
    if own := stored_combined(workspace) or _fitted(workspace, party, scorecard, tables):
        report = report.replace(
            alone={"boosted": own.alone, **(report.alone or {})},
            combined=own.scores if party == scorecard.holder else None,
        )
    scorecard = scorecard.with_units(OwnBands.load(workspace).by_source)
    return results.replace(report=report, scorecard=scorecard)


def _fitted(
    workspace: Workspace, party: str, scorecard: Scorecard, tables: tuple[OthersPoints, ...]
) -> Combined | None:
    if not workspace.copy.is_whole or (label := workspace.copy.label()) is None:
        return None
    config, matched = workspace.record.config, workspace.copy.rows("matched")
    truth = np.append(label.codes_in(scorecard.classes), -1).take(matched, mode="clip")
    is_used, names = (
        (truth >= 0) & workspace.copy.is_present(matched),
        own_predictors(workspace, party),
    )
    for name in config.cohort:
        if (column := unqualified(name))[0] == party:
            cells = workspace.copy.offered(matched, [column[1]]).labelled()
            is_used &= config.in_cohort(name, cells[match_column(column[1], cells)])
    is_test, most = held_out_rows(workspace, matched), most_rows(len(names))
    training, testing = (np.flatnonzero(is_used & part)[:most] for part in (~is_test, is_test))
    if not len(training):
        return None
    progress.step("Fitting a model on your own columns, for comparison")

    def read(places: Positions) -> Table:
        return workspace.copy.offered(matched[places]).features

    boosted = Boosted.fit(read(training).select(names), truth[training], scorecard.outcomes)
    tested, own_bands = read(testing), OwnBands.load(workspace)

    def codes_of(bands: Bands) -> Codes:
        if (name := find_column(bands.column, tested)) is None:  # It has been left out since.
            return np.full(tested.rows, bands.missing, np.int32)
        return own_bands.with_units(bands).codes(tested[name])

    own = combine(boosted, scorecard.outcomes, tables, tested, truth[testing], codes_of)
    write_atomically(workspace.folder / _FILE, own.model_dump_json().encode(), private=True)
    return own


def own_predictors(workspace: Workspace, party: str) -> list[str]:
    """A column that the study file passes over may be known only after the outcome."""
    config, offered = workspace.record.config, workspace.copy.offered(np.arange(1)).features
    names = config.predictors_among((qualified(party, name) for name in offered), [party])
    return [unqualified(name)[1] for name in names]
