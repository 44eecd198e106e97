"""A party's part in a sum of information scores."""

from __future__ import annotations

from numpy.random import Generator, default_rng

from ppdm.client.steps.context import Turn
from ppdm.common.basics.threads import one_blas_thread
from ppdm.common.data.table import Floats
from ppdm.common.protocol.calibration import drawn_people, rounded_up
from ppdm.common.protocol.release_file import ReleaseFile
from ppdm.sanitizers.bound.likelihood import information_densities
from ppdm.sanitizers.bound.population import Population
from ppdm.sanitizers.methods.none import NoProtection
from ppdm.sanitizers.registry import sanitizer_for, settings_of
from ppdm.sanitizers.tuning.coverage import as_shown


def masked_scores(turn: Turn, query: int, scores: Floats, grid: float) -> bytes:
    """Each sum has a shuffle of its own, so no two totals can be put down to one person."""
    record, purpose = turn.workspace.record, f"{turn.key} scores"
    parties = record.config.parties
    shuffled = record.key.shuffled(query, rounded_up(scores, grid), purpose)
    return record.key.mask(
        purpose, query, shuffled, parties.index(turn.party), len(parties)
    ).tobytes()


def counts_label(turn: Turn) -> bool:
    """The label is scored once, by its first holder."""
    return turn.party == next(party.name for party in turn.state.parties if party.holds_label)


def draws_for(turn: Turn) -> Generator:
    """The same at a retry, hidden from the aggregator, and apart from the release's own noise."""
    seed = turn.workspace.record.key.keystream(f"{turn.key} draws {turn.party}", 0, 32)
    return default_rng(int.from_bytes(seed))


@one_blas_thread
def densities_of_release(turn: Turn) -> Floats:
    """For fresh draws of the columns that left, with the settings that they left with."""
    workspace = turn.workspace
    sent, rows = workspace.record.release, workspace.rows("matched")
    assert sent is not None
    settings = workspace.record.options.settings | settings_of(sent.metrics) if sent.kinds else {}
    sanitizer = sanitizer_for(sent.metrics.method, settings)
    dataset = workspace.offered(rows, sent.kinds).releasing_only(sent.kinds)
    if sent.reused_from and sanitizer.draws_nothing:
        release = ReleaseFile(workspace.release_file)
        dataset, sanitizer = as_shown(dataset, release.features(), release.spread()), NoProtection()
    scores: Floats = information_densities(
        Population(dataset),
        sanitizer,
        drawn_people(len(rows)),
        draws_for(turn),
        counts_label=counts_label(turn),
        ceiling=workspace.record.config.max_joint_risk,
    )[0]
    return scores
