"""What an unattended party reads, and what it has agreed to in advance."""

from __future__ import annotations

from dataclasses import dataclass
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
from ppdm.common.model.study_config import StudyConfig, check_study_name
from ppdm.sanitizers.registry import sanitizer_for
from ppdm.terminal.flags import config_values


class _Scoring(Frozen):
    max_people: int = Field(ge=1, strict=True)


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
    max_people: dict[str, int]
    """By study, the most people that its models may score in one batch."""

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
        max_people = {
            check_study_name(name): _Scoring.checked(terms, f"{path}, [scoring.{name}]").max_people
            for name, terms in file.scoring.items()
        }
        return cls(source, folder / Path(file.out).expanduser(), options, studies, max_people)

    def objection(self, config: StudyConfig) -> str | None:
        """Why this study or batch needs a person, if it does."""
        if config.batch:
            is_agreed = config.model_from in self.max_people
            return None if is_agreed else f"The config has no [scoring.{config.model_from}]."
        if (agreed := self.studies.get(config.name)) is None:
            return f"The config has no [studies.{config.name}]."
        differing = [k for k, value in config if k != "deadline" and value != getattr(agreed, k)]
        return (
            f"Its study file and the config differ in {quoted(differing)}." if differing else None
        )

    def submission(self, config: StudyConfig) -> Submission:
        study, options = config.name, self.options
        if config.batch and config.model_from:
            reading = {"id", *ReaderOptions.model_fields}
            given = {key: value for key, value in options.given().items() if key in reading}
            study, options = config.model_from, PartyOptions.model_validate(given)
        return Submission(study, self.source, options, wait=False, is_unattended=True)
