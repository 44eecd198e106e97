"""Selection methods by name. A module is imported only when a study asks for it."""

from importlib import import_module

from ppdm.mining.selection.base import Selector


def selector_named(name: str) -> Selector:
    """Each name in `study_config.SELECTIONS` has a module here, which defines `SELECTOR`."""
    selector: Selector = import_module(f"{__package__}.{name.replace('-', '_')}").SELECTOR
    return selector
