"""What a party brings to a study, and who signs off on it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import pandas as pd

from ppdm.common.basics.locations import Location
from ppdm.common.data.dataset import Dataset
from ppdm.common.model.options import PartyOptions
from ppdm.common.model.study_config import StudyConfig
from ppdm.report.preview import Preview


@dataclass(frozen=True)
class Submission:
    study: str
    source: Location | pd.DataFrame | Dataset
    options: PartyOptions = field(default_factory=PartyOptions)
    wait: bool = True
    allow_repeat_release: bool = False
    is_unattended: bool = False
    monthly_people: int | None = None
    """For a service: the most people whom one study's batches may ask about in a month."""
    # For a simulation. No flag of ppdm-client reaches these.
    is_simulated: bool = False
    noise_seed: int | None = field(default=None, repr=False)
    drawn_key: bytes | None = field(default=None, repr=False)


@dataclass(frozen=True)
class ScoringRequest:
    """What a party is asked to agree to, before its tokens leave."""

    study: str
    batch: str
    purpose: str | None
    label: str
    models: tuple[str, ...]
    columns: tuple[str, ...]
    """The party's own that the models use."""
    lone_columns: tuple[str, ...]
    """Each is the party's only one in some model, so a prediction shows its band."""
    label_holders: tuple[str, ...]
    listed: int
    """The people in the party's table."""
    asked: int | None
    """The people whom the others ask about. None for the first party to come."""

    @property
    def people(self) -> int:
        """The most who will be scored."""
        return min(self.listed, self.asked or self.listed)


@dataclass(frozen=True)
class CountsRequest:
    """What a party is asked to agree to before it answers noisy counts."""

    study: str
    purpose: str | None
    people: int
    epsilon: float
    tables: tuple[tuple[str, ...], ...]
    odds_ratios: tuple[str, ...]
    bands: Mapping[str, tuple[str, ...]]
    """The party's own columns in tables and ratios, with the names that every party will see."""
    label: str | None
    """The party's label, if it is the one that is counted."""
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        config: StudyConfig,
        people: int,
        bands: Mapping[str, tuple[str, ...]],
        label: str | None,
    ) -> CountsRequest:
        asked = config.epsilon, config.tables, config.odds_ratios
        return cls(config.name, config.purpose, people, *asked, bands, label)


class Approver(Protocol):
    """Whoever signs off. To refuse, a method raises an error."""

    @property
    def manner(self) -> str:
        """For the record: how the approval is given, such as "at a prompt"."""

    def approve_study(
        self, config: StudyConfig, dataset: Dataset, options: PartyOptions, *, has_secret: bool
    ) -> None: ...

    def approve_counts(self, request: CountsRequest) -> None: ...

    def approve_release(self, preview: Preview, options: PartyOptions) -> None: ...

    def tell(self, news: str) -> None: ...

    def warn(self, warning: str) -> None: ...


class ScoringApprover(Approver, Protocol):
    def approve_scoring(self, request: ScoringRequest) -> None: ...


class ApprovesAll:
    manner = "by a program"

    def approve_study(
        self, config: StudyConfig, dataset: Dataset, options: PartyOptions, *, has_secret: bool
    ) -> None:
        pass

    def approve_release(self, preview: Preview, options: PartyOptions) -> None:
        pass

    def approve_counts(self, request: CountsRequest) -> None:
        pass

    def approve_scoring(self, request: ScoringRequest) -> None:
        pass

    def tell(self, news: str) -> None:
        pass

    def warn(self, warning: str) -> None:
        pass
