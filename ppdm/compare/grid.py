"""The grid file: what is compared, and how it is validated."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias, get_args

from pydantic import Field, field_validator

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.files import read_toml
from ppdm.common.basics.frozen import Frozen
from ppdm.common.model.options import DEFAULT_MAX_RISK
from ppdm.common.model.study_config import MiningSettings
from ppdm.sanitizers.registry import sanitizer_for

Metric: TypeAlias = Literal["accuracy", "precision", "recall", "f1", "auc"]
Measure: TypeAlias = Literal["risk", "disclosure", "groups"]
RowLimit: TypeAlias = Annotated[int, Field(ge=10)] | Literal["all", "auto"]

DEFAULT_GRID = Path(__file__).with_name("default.toml")
TUNED = "tuned"
MAX_VARIANTS = 2_000


@dataclass(frozen=True)
class Variant:
    """A method with one value for each setting. Without its main setting, it is tuned."""

    method: str
    settings: dict[str, Any] = field(default_factory=dict)
    only_on: tuple[str, ...] = field(default=(), compare=False)

    @cached_property
    def main_setting(self) -> str | None:
        return sanitizer_for(self.method, self.settings).main_setting

    @property
    def is_tuned(self) -> bool:
        return self.main_setting is not None and self.main_setting not in self.settings

    @property
    def family(self) -> Variant:
        """The same method and other settings, with the main one left to tuning."""
        main = self.main_setting
        return Variant(self.method, {k: v for k, v in self.settings.items() if k != main})

    def runs_on(self, dataset: str) -> bool:
        return not self.only_on or dataset in self.only_on

    @property
    def assignments(self) -> list[str]:
        """The settings as `--set` takes them."""
        return [f"{key}={_as_text(value)}" for key, value in self.settings.items()]

    @property
    def written(self) -> str:
        return " ".join([self.method, *self.assignments])

    @cached_property
    def name(self) -> str:
        return f"{self.written} ({TUNED})" if self.is_tuned else self.written


BASELINE = Variant("none")


class Preparation(Frozen):
    """How one file becomes a dataset."""

    label: str | None = None
    label_cuts: tuple[float, ...] = Field((), max_length=limits.MAX_CLASSES - 1)
    keep: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    sensitive: tuple[str, ...] = ()
    max_rows: RowLimit | None = None

    @field_validator("label_cuts", "keep", "drop", "categorical", "sensitive", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return _listed(value)


class Grid(Frozen):
    folds: int = Field(5, ge=2, le=100)
    repeats: int | None = Field(None, ge=1, le=100)
    """None repeats twice where every table is small, and else once."""
    seed: int = Field(0, ge=0)
    max_risk: float = Field(DEFAULT_MAX_RISK, gt=0, le=1)
    max_rows: RowLimit = "auto"
    metric: Metric | Literal["auto"] = "auto"
    parties: int = Field(1, ge=1, le=limits.MAX_PARTIES)
    workers: int | None = Field(None, ge=1)
    measures: tuple[Measure, ...] = get_args(Measure)
    selections: tuple[str, ...] = Field(("correlation",), min_length=1)
    classifiers: tuple[str, ...] = Field(("cart", "c45", "naive-bayes", "logistic"), min_length=1)
    selection_threshold: Any = "auto"
    class_weight: Any = "none"
    min_leaf: Any = None
    methods: tuple[dict[str, Any], ...] | None = None
    datasets: dict[str, Preparation] = Field(default_factory=dict)

    @field_validator("measures", "selections", "classifiers", mode="before")
    @classmethod
    def _each_once(cls, value: Any) -> Any:
        listed = _listed(value)
        return [name for place, name in enumerate(listed) if name not in listed[:place]]

    def mining(self, where: str = "The grid") -> tuple[MiningSettings, ...]:
        """A study's mining settings for each selection."""
        shared = self.model_dump(include=set(MiningSettings.model_fields))
        return tuple(
            MiningSettings.checked({**shared, "selection": name}, where) for name in self.selections
        )


def read_grid(path: Path | None) -> tuple[Grid, tuple[Variant, ...]]:
    """The grid and its variants, of which the first is always the unsanitized baseline."""
    path = path or DEFAULT_GRID
    where, document = str(path), _read_toml(path)
    if isinstance(tables := document.get("datasets"), dict):
        document["datasets"] = {
            name: Preparation.checked(table, f"{where}, [datasets.{name}]")
            if isinstance(table, dict)
            else table
            for name, table in tables.items()
        }
    if isinstance(document.get("methods"), list):
        document["methods"] = [
            {"method": entry} if isinstance(entry, str) else entry for entry in document["methods"]
        ]
    grid = Grid.checked(document, where)
    grid.mining(where)
    entries = _read_toml(DEFAULT_GRID)["methods"] if grid.methods is None else grid.methods
    variants = [BASELINE]
    for number, entry in enumerate(entries, 1):
        try:
            for variant in _expand(entry, path.parent):
                _add(variants, variant)
        except InputError as error:
            raise InputError(f"{where}, method {number}: {error}") from None
    return grid, tuple(variants)


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return read_toml(path)
    except OSError as error:
        raise InputError(f"Cannot read the grid file {path}: {error.strerror}.") from None


def _expand(entry: dict[str, Any], folder: Path) -> Iterator[Variant]:
    """Every combination of the entry's listed values."""
    settings = dict(entry)
    method, only_on = settings.pop("method", None), _listed(settings.pop("datasets", []))
    if not isinstance(method, str):
        raise InputError('Name one method, as in method = "mondrian".')
    sweeps = {key: _values_to_try(key, value) for key, value in sorted(settings.items())}
    for values in product(*sweeps.values()):
        chosen = dict(zip(sweeps, values, strict=True))
        if isinstance(chosen.get("hierarchies"), str):
            chosen["hierarchies"] = str(
                (folder / Path(chosen["hierarchies"]).expanduser()).resolve()
            )
        main = sanitizer_for(method, {k: v for k, v in chosen.items() if v != TUNED}).main_setting
        if chosen.get(main or "") == TUNED:
            del chosen[main or ""]
        sanitizer_for(method, chosen)
        yield Variant(method, chosen, tuple(map(str, only_on)))


def _values_to_try(key: str, value: Any) -> list[Any]:
    if value == []:
        raise InputError(f"{key} lists no values.")
    # A list of columns is one value. A list of such lists is several.
    if key == "quasi_identifiers" and all(isinstance(item, str) for item in _listed(value)):
        return [value]
    return _listed(value)


def _add(variants: list[Variant], new: Variant) -> None:
    if new in variants:
        place = variants.index(new)
        old = variants[place]
        only_on = old.only_on + new.only_on if old.only_on and new.only_on else ()
        variants[place] = Variant(old.method, old.settings, only_on)
    elif len(variants) > MAX_VARIANTS:
        raise InputError(
            f"The grid has over {MAX_VARIANTS:,} combinations of settings. List fewer."
        )
    else:
        variants.append(new)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        line = io.StringIO()
        csv.writer(line, lineterminator="").writerow(value)
        return line.getvalue()
    return str(value).lower() if isinstance(value, bool) else str(value)
