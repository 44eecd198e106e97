"""What a party chooses: how its file is read, which columns leave, and how they are protected."""

from typing import Any

from pydantic import Field

from ppdm.common.frozen import Frozen

DEFAULT_METHOD = "controlled-noise"
DEFAULT_MAX_RISK = 0.2


class ReaderOptions(Frozen):
    """Each overrides something that the reader otherwise finds by itself."""

    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    header_row: int | None = Field(None, ge=0)
    missing: tuple[str, ...] = ()
    date_format: str | None = None


class ColumnRoles(Frozen):
    """Column names as the user typed them."""

    id: str | None = None
    label: str | None = None
    keep: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    sensitive: tuple[str, ...] = ()


class Protection(Frozen):
    method: str = DEFAULT_METHOD
    settings: dict[str, Any] = Field(default_factory=dict)
    """The method's own settings. Those from the command line are still text."""
    max_risk: float | None = Field(None, gt=0, le=1)
    """None tunes to the default ceiling, and lets an explicit setting run as given."""
    max_hiding_failure: float | None = Field(None, ge=0, le=1)
