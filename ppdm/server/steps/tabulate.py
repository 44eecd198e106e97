"""Answer a study's `tables` and `odds_ratios`: take the names of the bands, then the counts."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from ppdm.common.basics.errors import InputError, StudyFailed
from ppdm.common.basics.names import unqualified
from ppdm.common.data.table import Positions
from ppdm.common.model.count_answers import CrossTable, RatioModel
from ppdm.common.protocol.counts import CELL_BYTES, counted_table
from ppdm.common.protocol.notes import MAX_NOTE_BYTES, read_note
from ppdm.common.protocol.tabulation import Banding, Bands, OwnTables, Tabulation, TabulationPlan
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.measures.named_bands import MISSING, OTHER
from ppdm.measures.suppression import Inconsistent, hidden_and_rounded, with_complements_hidden
from ppdm.server.steps.base import Handler
from ppdm.server.steps.odds_ratios import odds_ratios, too_telling
from ppdm.server.steps.tabulation_plans import plan_tabulation
from ppdm.server.store.study import Study
from ppdm.server.store.tabulated import NamedBands, Tabulated, results_of_counts

_DO_NOT_ADD_UP = "The parties' counts do not add up. No row was released. Open a new study."
_ROUGH_FROM = 10_000
"""With more people, two-way tables can put a coefficient a standard error or more out."""


def _plan(study: Study, party: str) -> TabulationPlan:
    if not study.round:
        raise InputError("The tables are planned once every party has named its bands.")
    return NamedBands.of(study).plan


def _tabulation(study: Study) -> Tabulation:
    return Tabulation(study.config, NamedBands.of(study).plan, study.matched_rows)


def _sums_size(study: Study, party: str) -> int:
    return _tabulation(study).sums_size(party) if study.round else 0


def _check(path: Path, commit: wire.Commit, study: Study, party: str) -> None:
    if study.round:
        own, size = read_note(path, OwnTables)
        shapes = [q.shape for q in _tabulation(study).queries_of(party) if not q.is_counted]
        expected = [[columns] * rows for rows, columns in shapes]
        fits = [list(map(len, table)) for table in own.tables] == expected
    else:
        banding, size = read_note(path, Banding)
        asked = {name for name in study.config.counted_columns if unqualified(name)[0] == party}
        fits = set(banding.columns) == asked
    if not fits or size != _sums_size(study, party):
        raise InputError("The answers do not fit the study's tables and odds ratios.")


def _conclude(study: Study) -> None:
    if not study.config.counted_columns:
        return
    paths = {party: study.file_of(party, study.due_upload or "") for party in study.participants}
    if not study.round:
        return _store_plan(study, paths)
    named, tabulation = NamedBands.of(study), _tabulation(study)
    counts = _counts(tabulation, named, paths)
    found = Tabulated(exact_counts=tabulation.exact_counts())
    if study.config.tables:
        found = _with_tables(found, tabulation, named, counts, paths)
    if study.config.odds_ratios:
        found = _with_odds_ratios(found, tabulation, named, counts)
    found.store(study)
    if not study.config.classifiers:
        results_of_counts(study).save(study.results_file)


def _store_plan(study: Study, paths: Mapping[str, Path]) -> None:
    config, sent = study.config, {p: read_note(path, Banding)[0] for p, path in paths.items()}
    columns = {name: sent[unqualified(name)[0]].columns[name] for name in config.counted_columns}
    outcome = sent[study.label_holders[0]].outcome
    if config.odds_ratios and outcome is None:
        raise StudyFailed(
            f"Odds ratios need at least {config.min_band} matched people in each of the two "
            f"classes of {config.label!r}. Nothing was counted, and no row was released."
        )
    widths = {name: len(bands.names) for name, bands in columns.items()}
    plan = plan_tabulation(config, widths, study.label_holders, study.matched_rows)
    NamedBands(columns=columns, outcome=outcome, plan=plan).store(study)


def _counts(
    tabulation: Tabulation, named: NamedBands, paths: Mapping[str, Path]
) -> dict[int, Positions]:
    """Each exact table, by its query's number."""
    counts, size = {}, tabulation.people * CELL_BYTES
    with ExitStack() as stack:
        files = {party: stack.enter_context(path.open("rb")) for party, path in paths.items()}
        for query in (*tabulation.cross_tables(), *tabulation.margins()):
            if query.is_counted:
                table = counted_table([files[p].read(size) for p in query.senders], query.shape)
                covered = named.outcome if query.gatekeeper and named.outcome else tabulation
                if table.sum() != covered.people:
                    raise StudyFailed(_DO_NOT_ADD_UP)
                counts[query.number] = table
    return counts


def _with_tables(
    found: Tabulated,
    tabulation: Tabulation,
    named: NamedBands,
    counts: Mapping[int, Positions],
    paths: Mapping[str, Path],
) -> Tabulated:
    config, people = tabulation.config, tabulation.people
    at_home = {party: iter(read_note(path, OwnTables)[0].tables) for party, path in paths.items()}
    tables = [
        CrossTable(
            columns=query.columns,
            levels=[named.columns[name].names for name in query.columns],
            counts=hidden_and_rounded(counts[query.number], config.min_cell(people))
            if query.is_counted
            else next(at_home[query.senders[0]]),
            hidden_under=config.min_cell(people),
        )
        for query in tabulation.cross_tables()
    ]
    sizes = {name: _sizes(own, config.min_band, people) for name, own in named.columns.items()}
    try:
        return found.replace(tables=with_complements_hidden(tables, people, sizes))
    except Inconsistent:
        raise StudyFailed(_DO_NOT_ADD_UP) from None


def _sizes(bands: Bands, min_band: int, people: int) -> tuple[list[int], list[int]]:
    """The least and the most that any reader of the report can know each band to hold."""
    if bands.sizes:
        return list(bands.sizes), list(bands.sizes)
    least = [1 if name in (OTHER, MISSING) else min_band for name in bands.names]
    most = [people] * len(least)
    if bands.no_record:
        band, size = bands.no_record
        least[band] = most[band] = size
    return least, most


def _with_odds_ratios(
    found: Tabulated, tabulation: Tabulation, named: NamedBands, counts: Mapping[int, Positions]
) -> Tabulated:
    config, order, outcome = tabulation.config, tabulation.plan.order, named.outcome
    assert outcome is not None
    margins = {
        tuple(map(tabulation.variables.index, query.columns)): counts[query.number]
        for query in tabulation.margins()
    }
    labels = [name for name, bands in named.columns.items() if bands.sizes]
    widths = {name: tabulation.plan.widths[name] for name in config.odds_ratios}
    withheld = too_telling(found.tables or (), widths, labels)
    covariates = {name: named.columns[name] for name in config.odds_ratios}
    ratios, warnings = odds_ratios(covariates, margins, config.min_band, withheld)
    if order == 2 < len(tabulation.variables) and outcome.people > _ROUGH_FROM:
        warnings.append(
            "The budget of exact counts did not pay for all three-way tables, so an odds ratio "
            "may be a standard error or more from the pooled fit's. Fewer covariates fit closer."
        )
    model = RatioModel(outcome=outcome.name, people=outcome.people, order=order)
    return found.replace(odds_ratios=ratios, odds_model=model, warnings=warnings)


HANDLER = Handler(
    request=_plan,
    max_upload_bytes=lambda study, party: _sums_size(study, party) + MAX_NOTE_BYTES,
    check=_check,
    conclude=_conclude,
    is_idle=lambda study: not study.config.counted_columns,
    is_heavy=True,
)
