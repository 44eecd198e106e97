"""The table of steps. A kind of study is a list of them.

A step's `name` is its module in server/steps/ and, unless it asks queries, in client/steps/. A
party answers the queries of every step in one way.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from ppdm.common.model.queries import Banding, Classes, Count
from ppdm.common.model.row_queries import (
    Calibration,
    Correlation,
    CrossCount,
    LogOdds,
    MergedBound,
    OwnPatterns,
    Rules,
)
from ppdm.common.v1 import federation_pb2 as wire


@dataclass(frozen=True)
class Upload:
    name: str
    kind: wire.UploadKind
    task: str
    """Ends "Waiting for the hospital"."""

    def key(self, round: int) -> str:
        """What this upload is stored under, in one round of its step."""
        return f"{self.name}.{round + 1}" if round else self.name


@dataclass(frozen=True)
class Step:
    name: str
    phase: str
    work: str
    """Ends "The aggregator is"."""
    upload: Upload | None = None
    """What each party sends. With none, the step is the aggregator's alone."""
    downloads: tuple[wire.DownloadKind, ...] = ()
    """What a party may fetch during the step."""
    queries: tuple[type, ...] = ()
    """For a step in rounds, all that the aggregator may ask in it."""
    rounds: int = 1
    """At most."""
    leftovers: tuple[str, ...] = ()
    """The aggregator's files that are of no use once the step is over."""
    people: str = "matches"
    """The aggregator's list of people that a party gets when it fetches the matches."""
    optional: bool = False
    """A party may decline it or miss the deadline, and the study goes on without it."""


TOKENS = Upload("tokens", wire.UPLOAD_KIND_TOKENS, "to submit")
RELEASE = Upload("release", wire.UPLOAD_KIND_RELEASE, "to send a release")
ANSWERS = Upload("answers", wire.UPLOAD_KIND_AUDIT_ANSWERS, "to answer the audit")
PARTS = Upload("parts", wire.UPLOAD_KIND_PREDICTION_PARTS, "to score the batch")

_MATCHES = wire.DOWNLOAD_KIND_MATCHES


def _in_rounds(
    name: str, phase: str, work: str, upload: Upload, rounds: int, *queries: type
) -> Step:
    downloads = (_MATCHES, wire.DOWNLOAD_KIND_ROUND)
    return Step(name, phase, work, upload, downloads, queries, rounds, (f"{upload.name}*",))


_ALIGN = Step("align", "aligning", "matching people", TOKENS, leftovers=("tokens-*",))
_COUNT = _in_rounds(
    "count",
    "tabulating",
    "working out the answers from counts",
    Upload("tabulation", wire.UPLOAD_KIND_TABULATION, "to answer the noisy counts"),
    20,
    Classes,
    Banding,
    Count,
)
_SCREEN = _in_rounds(
    "screen",
    "screening",
    "ranking the columns",
    Upload("counts", wire.UPLOAD_KIND_COUNTS, "to answer the screening"),
    3,
    Banding,
    CrossCount,
    Correlation,
)
_CALIBRATE = _in_rounds(
    "calibrate",
    "calibrating",
    "choosing the columns and the noise",
    Upload("scores", wire.UPLOAD_KIND_SCORES, "to answer the calibration"),
    1,
    Calibration,
)
_RELEASE = Step("release", "releasing", "mining", RELEASE, (_MATCHES,), leftovers=("matches-*",))
_RELEASE_CHOSEN = replace(
    _RELEASE, name="release_chosen", downloads=(_MATCHES, wire.DOWNLOAD_KIND_RELEASE_PLAN)
)
_MINE = Step("mine", "mining", "mining")
_MINE_CHOSEN = replace(_MINE, name="mine_chosen")
_AUDIT = replace(
    _in_rounds(
        "audit",
        "auditing",
        "counting the audit's answers",
        ANSWERS,
        1,
        CrossCount,
        Rules,
        LogOdds,
        OwnPatterns,
        MergedBound,
    ),
    leftovers=("answers*", "mined.json"),
    optional=True,
)
_SCORE = Step(
    "score",
    "scoring",
    "adding up the predictions",
    PARTS,
    (_MATCHES, wire.DOWNLOAD_KIND_SCORING_PLAN),
    leftovers=("parts-*", "matches-*"),
)
_SCORE_UNLABELLED = replace(
    _SCORE,
    name="score_unlabelled",
    upload=replace(PARTS, task="to score the people without a label"),
    people="unlabelled",
    leftovers=("parts-*", "matches-*", "unlabelled-*"),
    optional=True,
)

KINDS: dict[str, tuple[Step, ...]] = {
    "private": (_ALIGN, _COUNT, _SCORE_UNLABELLED),
    "joint": (
        _ALIGN,
        _COUNT,
        _SCREEN,
        _CALIBRATE,
        _RELEASE_CHOSEN,
        _MINE_CHOSEN,
        _AUDIT,
        _SCORE_UNLABELLED,
    ),
    "plain": (_ALIGN, _COUNT, _RELEASE, _MINE, _AUDIT, _SCORE_UNLABELLED),
    "scoring": (_ALIGN, _SCORE),
}
ENDED = ("done", "failed", "cancelled")
PHASES = (*dict.fromkeys(step.phase for steps in KINDS.values() for step in steps), *ENDED)


def step_in(kind: str, phase: str) -> Step | None:
    """None once the study has ended."""
    return next((step for step in KINDS[kind] if step.phase == phase), None)


def steps_before(kind: str, phase: str) -> tuple[Step, ...]:
    """Those that are over: all of them once the study has ended."""
    step = step_in(kind, phase)
    return KINDS[kind][: KINDS[kind].index(step) if step else None]


def phase_of(state: wire.StudyState) -> str:
    """Empty for a phase that this ppdm does not know."""
    return next((phase for phase in PHASES if phase_number(phase) == state.phase), "")


def phase_number(phase: str) -> wire.Phase:
    return wire.Phase.Value(f"PHASE_{phase.upper()}")  # type: ignore[return-value]
