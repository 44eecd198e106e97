"""A party's part in a sum of information scores."""

from __future__ import annotations

from numpy.random import Generator, default_rng

from ppdm.client.turn import Turn
from ppdm.common.data.table import Floats
from ppdm.common.protocol.calibration import rounded_up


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
    """Independent of the release's own noise, also in a seeded simulation."""
    seed = turn.submission.noise_seed
    return default_rng(None if seed is None else [seed, *turn.key.encode()])
