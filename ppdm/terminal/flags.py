"""Groups of flags that several commands take. This module stays light, so that --help is quick."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.locations import locate

if TYPE_CHECKING:
    from ppdm.common.model.options import PartyOptions, ReaderOptions


def flag(metavar: str, purpose: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=purpose, show_default=False)


def switch(name: str, purpose: str) -> Any:
    return typer.Option(name, help=purpose)


def argument(metavar: str, purpose: str = "") -> Any:
    return typer.Argument(metavar=metavar, help=purpose, show_default=False)


def table_argument(metavar: str, purpose: str) -> Any:
    """For a `Location`. Its parameter is typed Any, as typer takes no union."""
    return typer.Argument(metavar=metavar, help=purpose, show_default=False, parser=locate)


Text = str | None
Texts = list[str] | None
OutFolder = Annotated[Path, flag("DIR", "The folder to write to.", "--out")]
AsJson = Annotated[bool, switch("--json", "Print JSON.")]
Study = Annotated[str, argument("STUDY", "The study's name.")]
MaxRisk = Annotated[float | None, flag("R", "The ceiling on risk. Default: 0.2.")]
Settings = Annotated[Texts, flag("KEY=VALUE", "A setting of the method. Repeats.", "--set")]


@dataclass
class Flags:
    def given(self) -> dict[str, Any]:
        values = dataclasses.asdict(self).items()
        return {name: value for name, value in values if value is not None and value is not False}


@dataclass
class ReaderFlags(Flags):
    sheet: Annotated[Text, flag("NAME", "The workbook's sheet.")] = None
    encoding: Annotated[Text, flag("NAME", "The text's encoding, such as cp1252.")] = None
    delimiter: Annotated[Text, flag("CHAR", "What stands between fields.")] = None
    decimal: Annotated[Text, flag("CHAR", "The decimal mark.")] = None
    thousands: Annotated[Text, flag("CHAR", "The thousands separator.")] = None
    header_row: Annotated[int | None, flag("N", "The header's line, or 0 for none.")] = None
    missing: Annotated[Texts, flag("TEXT", "A spelling of a missing cell. Repeats.")] = None
    date_format: Annotated[Text, flag("FORMAT", "Such as %d/%m/%Y.")] = None
    skip_lines: Annotated[Text, flag("N,N", "Lines below the header to leave out.")] = None
    last_row: Annotated[int | None, flag("N", "The line on which the table ends.")] = None
    table: Annotated[Text, flag("NAME", "The database's table or view.", "--table")] = None
    query: Annotated[Text, flag("SQL", "A SELECT that gives the database's rows.")] = None
    per_person: Annotated[
        Texts, flag("COL=HOW", "Each row is an event: sum up COL, as in cost=sum. Repeats.")
    ] = None

    def options(self) -> "ReaderOptions":
        from ppdm.common.model.options import ReaderOptions

        return ReaderOptions.checked(self.given(), "The reader options")


@dataclass
class LimitFlags(Flags):
    """What a party accepts of a study's terms."""

    max_joint_risk: Annotated[
        float | None, flag("R", "The loosest ceiling to accept. Default: 0.09.")
    ] = None
    max_epsilon: Annotated[
        float | None, flag("E", "The largest epsilon to accept. Default: 4.")
    ] = None
    max_total_epsilon: Annotated[
        float | None, flag("E", "The most that a person may spend in all. Default: 16.")
    ] = None
    min_leaf: Annotated[int | None, flag("N", "The smallest min_leaf to accept. Default: 5.")] = (
        None
    )


@dataclass
class PartyFlags(Flags):
    id: Annotated[Text, flag("COL", "The column of people's IDs.", "--id")] = None
    match: Annotated[Texts, flag("FIELD=COL", "Your column for a field of match_on. Repeats.")] = (
        None
    )
    keep: Annotated[Texts, flag("COL", "Release only these columns. Repeats.")] = None
    drop: Annotated[Texts, flag("COL", "Do not release this column. Repeats.")] = None
    categorical: Annotated[Texts, flag("COL", "Its numbers are codes. Repeats.")] = None
    sensitive: Annotated[Texts, flag("COL", "Hold its disclosure to the limit. Repeats.")] = None
    method: Annotated[Text, flag("NAME", "The sanitizer. Default: controlled-noise.")] = None
    settings: Settings = None
    max_risk: MaxRisk = None
    max_hiding_failure: Annotated[
        float | None, flag("R", "Add noise to sensitive columns until this is met.")
    ] = None
    max_disclosure: Annotated[
        float | None,
        flag("R", "The limit on sensitive columns. Default: 0.5."),
    ] = None
    share_units: Annotated[
        bool, switch("--share-units", "Let the others see rules in your real units.")
    ] = False
    allow_publish: Annotated[
        bool, switch("--allow-publish", "Consent to publishing the merged table.")
    ] = False
    no_audit: Annotated[bool, switch("--no-audit", "Decline the audit's queries.")] = False
    shared_secret: Annotated[
        Path | None, flag("FILE", "A secret that the parties exchanged themselves.")
    ] = None
    config: Annotated[Path | None, flag("FILE.toml", "Read these options from a file.")] = None

    def options(self, reader: ReaderFlags, limits: LimitFlags | None = None) -> "PartyOptions":
        from ppdm.common.model.options import PartyOptions

        given = self.given() | reader.given() | (limits.given() if limits else {})
        if "settings" in given:
            given["settings"] = parse_settings(given["settings"])
        if self.shared_secret:
            given["shared_secret"] = self.shared_secret.absolute()
        config = given.pop("config", None)
        stated = PartyOptions.checked(_read_config(config) if config else {}, str(config))
        return PartyOptions.checked(given, "The party options").over(stated.given())


def parse_settings(pairs: Iterable[str]) -> dict[str, str]:
    settings = {}
    for pair in pairs:
        key, equals, value = str(pair).partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, such as strength=0.5, and got {pair!r}.")
        settings[key.strip().replace("-", "_")] = value.strip()
    return settings


def _read_config(path: Path) -> dict[str, Any]:
    from ppdm.common.basics.files import read_toml

    return config_values(read_toml(path), path.absolute().parent)


def config_values(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Keys are spelled as the flags are, with hyphens or underscores."""
    values = {key.replace("-", "_"): value for key, value in table.items()}
    for key in ("keep", "drop", "categorical", "sensitive", "missing", "set"):
        if isinstance(values.get(key), str):
            values[key] = [values[key]]
    if "set" in values:
        settings = values.pop("set")
        values["settings"] = parse_settings(settings) if isinstance(settings, list) else settings
    if isinstance(values.get("shared_secret"), str):
        values["shared_secret"] = folder / values["shared_secret"]
    return values


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Offer each `Flags` parameter of a command as the flags that it groups."""
    groups = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        kind = parameter.annotation
        if isinstance(kind, type) and issubclass(kind, Flags):
            groups[name] = kind
            parameters += inspect.signature(kind).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def flattened(**values: Any) -> None:
        for name, kind in groups.items():
            values[name] = kind(*(values.pop(field.name) for field in dataclasses.fields(kind)))
        command(**values)

    by_keyword = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    flattened.__signature__ = inspect.Signature(by_keyword)  # type: ignore[attr-defined]
    flattened.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return flattened
