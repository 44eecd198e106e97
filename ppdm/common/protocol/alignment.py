"""The first upload: tokens and, from protocol 2, label checks and a note."""

from pydantic import Field

from ppdm.common.basics import limits
from ppdm.common.basics.frozen import Frozen

LABEL_CHECK_BYTES = 4


class Entrance(Frozen):
    has_label_checks: bool = False
    """A keyed check of each person's label follows the tokens. Two holders' checks for a person
    are equal if their labels are, and say nothing else."""
    columns: tuple[str, ...] = Field((), max_length=limits.MAX_COLUMNS)
    """Those that a joint study may screen."""
    classes: int = Field(0, ge=0, le=limits.MAX_CLASSES)
