"""All that a finished study gives one reader."""

from pydantic import Field, PositiveInt

from ppdm.common.basics.frozen import Frozen
from ppdm.common.model.linear import LinearModel
from ppdm.common.model.metrics import Cost, Report, Share
from ppdm.common.model.scorecard import OthersPoints, Scorecard
from ppdm.common.model.tree import Tree


class OutcomeRates(Frozen):
    """How common one class is among a label holder's matched people, and among its others."""

    outcome: str
    matched: Share
    unmatched: Share
    unmatched_people: PositiveInt
    differ: bool


class Results(Frozen):
    report: Report
    trees: dict[str, Tree] = Field(default_factory=dict)
    linear: dict[str, LinearModel] = Field(default_factory=dict)
    """With the terms of the reader's own columns alone."""
    scorecard: Scorecard | None = None
    others_points: tuple[OthersPoints, ...] = ()
    costs: dict[str, Cost] = Field(default_factory=dict)
    is_scored: bool = False
    """The people without a label were scored on their true values."""
    outcome_rates: OutcomeRates | None = None
    """A label holder adds this to its own copy."""

    @property
    def models(self) -> dict[str, Tree | Scorecard]:
        """Those that have a model file."""
        return {**({"scorecard": self.scorecard} if self.scorecard else {}), **self.trees}
