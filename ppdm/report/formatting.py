"""How figures are written for people, the same on a page and in a terminal."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence

from pydantic import JsonValue

NO_FIGURE = "n/a"


def percent(share: float | None) -> str:
    """Only nothing is written as 0%, and only everything as 100%."""
    if share is None:
        return NO_FIGURE
    if 0 < share < 0.0005:
        return "<0.1%"
    if 0.9995 <= share < 1:
        return ">99.9%"
    return f"{share * 100:.1f}".removesuffix(".0") + "%"


def percent_range(interval: Sequence[float] | None) -> str:
    return "" if interval is None else " to ".join(map(percent, interval))


def points(difference: float | None) -> str:
    """A difference between two shares."""
    return NO_FIGURE if difference is None else f"{round(difference * 100, 1) + 0.0:+.1f} points"


def decimal(value: float | None, places: int = 3) -> str:
    if value is None:
        return NO_FIGURE
    return f"{value:.{places}f}" if abs(value) < 1e6 else f"{value:.3g}"


def decimal_range(interval: Sequence[float] | None, places: int = 3) -> str:
    return "" if interval is None else " to ".join(decimal(end, places) for end in interval)


def number(value: float) -> str:
    """Four significant digits, or all the whole ones."""
    if math.isfinite(value) and 1000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:.4g}"


def count(amount: int | None) -> str:
    return NO_FIGURE if amount is None else f"{amount:,}"


def shortened(text: str, most: int = 80) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def listed(names: Iterable[str], most: int = 6) -> str:
    """As in a sentence: "a, b and c", or "a, b and 7 more"."""
    shown = list(names)
    if len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1:,} more"]
    return " and ".join([", ".join(shown[:-1]), shown[-1]]) if len(shown) > 1 else "".join(shown)


def sentence(text: str) -> str:
    """End it with a full stop. Its first word may be a name, so the case stays."""
    text = text.strip()
    return text if text.endswith((".", "?", "!")) else f"{text}."


def setting(value: JsonValue) -> str:
    if isinstance(value, dict):
        return listed(f"{key}: {_plain(inner)}" for key, inner in value.items()) or "none"
    if isinstance(value, list):
        return listed(map(_plain, value), 20) or "none"
    return _plain(value)


def settings_line(settings: Mapping[str, JsonValue]) -> str:
    return "; ".join(f"{key} = {setting(value)}" for key, value in settings.items())


def _plain(value: JsonValue) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return number(value)
    return "not set" if value is None else shortened(json.dumps(value, ensure_ascii=False), 200)
