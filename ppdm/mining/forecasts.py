"""What a study should know before it starts, from public facts alone."""

from __future__ import annotations

from ppdm.common.model.study_config import StudyConfig
from ppdm.mining.from_counts.registry import drowning_warning


def forecasts(config: StudyConfig, people: int, columns: int) -> list[str]:
    """`people` is the most that can match, and `columns` about how many all parties have."""
    warnings = list(filter(None, [drowning_warning(config, people)]))
    if config.row_classifiers:
        from ppdm.mining.training import preflight  # A private study needs no compiled code.

        warnings += preflight(config.mining, round(people * (1 - config.test_share)), columns)
    return warnings
