"""Versions of the protocol and of the libraries."""

import platform
from functools import cache
from importlib.metadata import version

import ppdm

PROTOCOL = 3
"""What this ppdm speaks. A side that states no version is release 1, which speaks protocol 1."""


@cache
def library_versions() -> dict[str, str]:
    """All that a study's results depend on."""
    libraries = {
        name: version(name) for name in ("numpy", "numba", "scipy", "pandas", "scikit-learn")
    }
    return {"ppdm": ppdm.__version__, "python": platform.python_version(), **libraries}
