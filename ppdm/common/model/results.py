"""All that a finished study gives one reader."""

from pydantic import Field

from ppdm.common.basics.frozen import Frozen
from ppdm.common.model.metrics import Cost, Report
from ppdm.common.model.tree import Tree


class Results(Frozen):
    report: Report
    trees: dict[str, Tree] = Field(default_factory=dict)
    costs: dict[str, Cost] = Field(default_factory=dict)
