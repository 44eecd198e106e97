"""The first upload: tokens and, from protocol 2, label checks and a note."""

from pydantic import Field

from ppdm.common.basics import limits
from ppdm.common.basics.frozen import Frozen
from ppdm.common.model.study_config import MATCHING_KEYS, StudyConfig
from ppdm.common.protocol.id_forms import IdForm

LABEL_CHECK_BYTES = 4


class Entrance(Frozen):
    has_label_checks: bool = False
    """A keyed check of each person's label follows the tokens. Two holders' checks for a person
    are equal if their labels are, and say nothing else."""
    lists_unlabelled: bool = False
    """Then comes a bit for each person, which is 1 if they have no label."""
    can_score: bool = False
    columns: tuple[str, ...] = Field((), max_length=limits.MAX_COLUMNS)
    """Those that a joint study may screen."""
    classes: int = Field(0, ge=0, le=limits.MAX_CLASSES)
    id_form: IdForm | None = None
    columns_check: str = Field("", max_length=64)
    """Keyed, and equal for two parties whose columns have the same names."""
    matching: str | None = None
    """The `matching_terms` under which the tokens were made."""


def matching_terms(config: StudyConfig) -> str:
    return config.model_dump_json(include=set(MATCHING_KEYS), exclude_defaults=True)
