"""Fill an HTML template. A page is one file that runs no script and loads nothing."""

import threading
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ppdm import __version__
from ppdm.common.basics.text import counted, printable
from ppdm.report import formatting

_HOME = "ppdm.report"
# Or each party of a simulation would compile the same templates at the same moment.
_ONE_AT_A_TIME = threading.Lock()
_FILTERS = (
    *(
        formatting.percent,
        formatting.percent_range,
        formatting.decimal,
        formatting.decimal_range,
        formatting.number,
    ),
    *(formatting.count, counted, formatting.shortened, formatting.listed, formatting.sentence),
    *(formatting.setting, formatting.settings_line),
)


def render(template: str, /, package: str = _HOME, **values: object) -> str:
    """The page from `package`'s templates folder. It can extend base.html and import parts.html.

    Every value is escaped unless it is Markup. `counted` and those of `formatting` are filters.
    """
    with _ONE_AT_A_TIME:
        return _environment(package).get_template(template).render(values)


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in dict.fromkeys((package, _HOME))]),
        autoescape=True,
        finalize=_without_controls,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update({function.__name__: function for function in _FILTERS})
    environment.filters["width"] = _width
    environment.globals["version"] = __version__
    return environment


def _without_controls(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _width(share: float | None) -> str:
    """A share as a CSS length."""
    return f"{min(max(share or 0.0, 0.0), 1.0) * 100:.1f}%"
