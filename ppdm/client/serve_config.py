"""What an unattended party reads, and what it has agreed to in advance."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import Field

from ppdm.client.submission import Submission
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.files import read_toml
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.locations import Location, locate
from ppdm.common.basics.names import quoted
from ppdm.common.model.options import PartyOptions, ReaderOptions
from ppdm.common.model.study_config import StudyConfig
from ppdm.common.model.study_names import check_study_name
from ppdm.sanitizers.registry import sanitizer_for
from ppdm.terminal.flags import config_values

_LEAST_MONTHLY_DEFAULT = 1000


class _Scoring(Frozen):
    """The most people whom others may ask about, whether or not this party holds them."""

    max_people: int = Field(ge=1, strict=True)
    """In one batch."""
    max_people_per_month: int | None = Field(None, ge=1, strict=True)

    @property
    def monthly(self) -> int:
        return self.max_people_per_month or max(self.max_people, _LEAST_MONTHLY_DEFAULT)


class _File(Frozen):
    source: str = Field(min_length=1)
    out: str = Field("out", min_length=1)
    options: dict[str, Any] = Field(default_factory=dict)
    studies: dict[str, dict[str, Any]] = Field(default_factory=dict)
    scoring: dict[str, dict[str, Any]] = Field(default_factory=dict)


@dataclass(frozen=True)
class ServeConfig:
    source: Location
    out: Path
    options: PartyOptions
    studies: dict[str, StudyConfig]
    """Whole study files, as the operator chooses the label, which leaves unchanged."""
    scoring: dict[str, _Scoring]
    """By the study whose models score."""

    @classmethod
    def read(cls, path: Path) -> ServeConfig:
        """Its paths start from its own folder."""
        file, folder = _File.checked(read_toml(path), str(path)), path.absolute().parent
        if not file.studies and not file.scoring:
            raise InputError(f"{path} agrees to nothing. Add a [studies.NAME] or [scoring.NAME].")
        options = PartyOptions.checked(config_values(file.options, folder), f"{path}, [options]")
        sanitizer_for(options.method, options.settings)
        source = locate(file.source, folder)
        if isinstance(source, Path) and not source.exists():
            raise InputError(f"{path}: its source, {source}, does not exist.")
        studies = {
            name: StudyConfig.from_file({**terms, "name": name}, f"{path}, [studies.{name}]")
            for name, terms in file.studies.items()
        }
        scoring = {
            check_study_name(name): _Scoring.checked(terms, f"{path}, [scoring.{name}]")
            for name, terms in file.scoring.items()
        }
        return cls(source, folder / Path(file.out).expanduser(), options, studies, scoring)

    def objection(self, config: StudyConfig) -> str | None:
        """Why this study or batch needs a person, if it does."""
        if config.batch:
            is_agreed = config.model_from in self.scoring
            return None if is_agreed else f"The config has no [scoring.{config.model_from}]."
        if (agreed := self.studies.get(config.name)) is None:
            return f"The config has no [studies.{config.name}]."
        differing = [k for k, value in config if k != "deadline" and value != getattr(agreed, k)]
        return (
            f"Its study file and the config differ in {quoted(differing)}." if differing else None
        )

    def submission(self, config: StudyConfig) -> Submission:
        submission = Submission(config.name, self.source, self.options, False, is_unattended=True)
        if config.batch and config.model_from:
            reading = {"id", *ReaderOptions.model_fields}
            given = {key: value for key, value in self.options.given().items() if key in reading}
            options, most = PartyOptions.model_validate(given), self.scoring[config.model_from]
            return replace(
                submission, study=config.model_from, options=options, monthly_people=most.monthly
            )
        return submission
