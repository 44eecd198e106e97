import importlib
import subprocess
import sys

import pytest

from ppdm.common.basics import kernels

KERNELS = """
from ppdm.common.basics.kernels import kernel
from release import limits
from release.parts import scaled

@kernel
def shifted(x):
    return x + limits.OFFSET

@kernel
def answer(x):
    return shifted(scaled(x))
"""
PARTS = """
from ppdm.common.basics.kernels import kernel_part
from release.limits import SCALE

@kernel_part
def scaled(x):
    return x {} SCALE
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Installs a release of a package, and gives its kernel's answer and whether it was cached."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    package = tmp_path / "release"
    package.mkdir()
    (package / "kernels.py").write_text(KERNELS)

    def started(scale=2, offset=0, operator="*"):
        (package / "limits.py").write_text(f"SCALE, OFFSET = {scale}, {offset}")
        (package / "parts.py").write_text(PARTS.format(operator))
        importlib.invalidate_caches()
        kernels._edition.cache_clear()
        answer = importlib.import_module("release.kernels").answer
        try:
            return answer(10), bool(answer.compiled.stats.cache_hits)
        finally:
            for name in [name for name in sys.modules if name.partition(".")[0] == "release"]:
                del sys.modules[name]

    return started


def test_an_upgrade_of_another_file_compiles_the_kernel_again(start):
    assert start() == (20, False)
    assert start() == (20, True)
    assert start(scale=3) == (30, False)
    assert start(scale=3, offset=1) == (31, False)
    assert start(scale=3, offset=1, operator="-") == (8, False)


def test_what_a_private_study_imports_brings_no_heavy_library():
    script = """
import importlib, pkgutil, sys
for name in ("common", "secure", "readers", "api"):
    package = importlib.import_module(f"ppdm.{name}")
    for module in pkgutil.walk_packages(package.__path__, f"ppdm.{name}."):
        importlib.import_module(module.name)
print(*{"numba", "sklearn", "matplotlib"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
