"""What a party brings to a study, and who signs off on it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Protocol

from ppdm.common.basics.locations import Location
from ppdm.common.data.dataset import Dataset
from ppdm.common.model.options import PartyOptions
from ppdm.common.model.study_config import StudyConfig
from ppdm.report.preview import Preview


@dataclass(frozen=True)
class Submission:
    study: str
    source: Location | Dataset
    options: PartyOptions = field(default_factory=PartyOptions)
    wait: bool = True
    allow_repeat_release: bool = False
    # For a simulation. No flag of ppdm-client reaches these.
    is_simulated: bool = False
    noise_seed: int | None = field(default=None, repr=False)
    drawn_key: bytes | None = field(default=None, repr=False)


class Approver(Protocol):
    """Whoever signs off. To refuse, a method raises an error."""

    @property
    def manner(self) -> str:
        """For the record: how the approval is given, such as "at a prompt"."""

    def approve_study(
        self, config: StudyConfig, dataset: Dataset, options: PartyOptions, *, has_secret: bool
    ) -> None: ...

    def approve_release(self, preview: Preview, options: PartyOptions) -> None: ...

    def tell(self, news: str) -> None: ...

    def warn(self, warning: str) -> None: ...


class ApprovesAll:
    manner = "by a program"

    def approve_study(
        self, config: StudyConfig, dataset: Dataset, options: PartyOptions, *, has_secret: bool
    ) -> None:
        pass

    def approve_release(self, preview: Preview, options: PartyOptions) -> None:
        pass

    def tell(self, news: str) -> None:
        pass

    def warn(self, warning: str) -> None:
        pass
