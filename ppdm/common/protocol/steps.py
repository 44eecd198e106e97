"""The table of steps. A kind of study is a list of them.

A step's `name` is its module in both client/steps/ and server/steps/: there the party makes its
upload, and the aggregator checks it and concludes the step.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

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
    people: str = "matches"
    """The aggregator's list of people that a party gets when it fetches the matches."""
    rounds: int = 1
    leftovers: tuple[str, ...] = ()
    """The aggregator's files that are of no use once the step is over."""
    optional: bool = False
    """A party may decline it or miss the deadline, and the study goes on without it."""


TOKENS = Upload("tokens", wire.UPLOAD_KIND_TOKENS, "to submit")
TABULATION = Upload("tabulation", wire.UPLOAD_KIND_TABULATION, "to count for the tables")
COUNTS = Upload("counts", wire.UPLOAD_KIND_COUNTS, "to answer the screening")
SCORES = Upload("scores", wire.UPLOAD_KIND_SCORES, "to answer the calibration")
RELEASE = Upload("release", wire.UPLOAD_KIND_RELEASE, "to send a release")
ANSWERS = Upload("answers", wire.UPLOAD_KIND_AUDIT_ANSWERS, "to answer the audit")
PARTS = Upload("parts", wire.UPLOAD_KIND_PREDICTION_PARTS, "to agree to the scoring")

_MATCHES = wire.DOWNLOAD_KIND_MATCHES

_ALIGN = Step("align", "aligning", "matching people", TOKENS, leftovers=("tokens-*",))
_ALIGN_TO_COUNT = replace(_ALIGN, leftovers=())  # The screening is planned from the tokens' notes.
_TABULATE = Step(
    "tabulate",
    "tabulating",
    "working out the tables and odds ratios",
    TABULATION,
    (_MATCHES, wire.DOWNLOAD_KIND_TABULATION_PLAN),
    rounds=2,
    leftovers=("tokens-*", "tabulation*"),
)
"""A study that asks for neither passes it by, before any party sees it."""
_TABULATE_ONLY = replace(_TABULATE, leftovers=(*_TABULATE.leftovers, "matches-*", "unlabelled-*"))
_SCREEN = Step(
    "screen",
    "screening",
    "ranking the columns",
    COUNTS,
    (_MATCHES, wire.DOWNLOAD_KIND_SCREENING_PLAN),
    rounds=2,
    leftovers=("counts*",),
)
_CALIBRATE = Step(
    "calibrate",
    "calibrating",
    "choosing the columns and the noise",
    SCORES,
    (_MATCHES, wire.DOWNLOAD_KIND_CALIBRATION_PLAN),
    leftovers=("scores-*",),
)
_RELEASE = Step("release", "releasing", "mining", RELEASE, (_MATCHES,), leftovers=("matches-*",))
_RELEASE_AS_BEFORE = replace(_RELEASE, name="release_as_before")
_RELEASE_CHOSEN = replace(
    _RELEASE, name="release_chosen", downloads=(_MATCHES, wire.DOWNLOAD_KIND_RELEASE_PLAN)
)
_MINE = Step("mine", "mining", "mining")
_MINE_CHOSEN = replace(_MINE, name="mine_chosen")
_APPLY_TREES = replace(_MINE, name="apply_trees")
_AUDIT = Step(
    "audit",
    "auditing",
    "counting the audit's answers",
    ANSWERS,
    (wire.DOWNLOAD_KIND_AUDIT_PLAN,),
    leftovers=("answers-*", "mined.json"),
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
    leftovers=("parts-*", "unlabelled-*"),
    optional=True,
)

KINDS: dict[str, tuple[Step, ...]] = {
    "joint": (
        _ALIGN_TO_COUNT,
        _TABULATE,
        _SCREEN,
        _CALIBRATE,
        _RELEASE_CHOSEN,
        _MINE_CHOSEN,
        _AUDIT,
        _SCORE_UNLABELLED,
    ),
    "plain": (_ALIGN, _TABULATE, _RELEASE, _MINE, _AUDIT, _SCORE_UNLABELLED),
    "counts": (_ALIGN, _TABULATE_ONLY),
    "model_from": (_ALIGN, _RELEASE_AS_BEFORE, _APPLY_TREES),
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


def has_upload(kind: str, upload: Upload) -> bool:
    return any(step.upload == upload for step in KINDS[kind])


def phase_of(state: wire.StudyState) -> str:
    """Empty for a phase that this ppdm does not know."""
    return next((phase for phase in PHASES if phase_number(phase) == state.phase), "")


def phase_number(phase: str) -> wire.Phase:
    return wire.Phase.Value(f"PHASE_{phase.upper()}")  # type: ignore[return-value]
