import importlib
import sys

import pytest

KERNELS = """
from ppdm.common.basics.kernels import kernel
from release import limits
from release.parts import scaled

@kernel
def answer(x):
    return scaled(x) + limits.OFFSET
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
        answer = importlib.import_module("release.kernels").answer
        try:
            return answer(10), bool(answer.stats.cache_hits)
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


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-600] + bytes(64) + data[-536:]]
)
def test_a_damaged_entry_is_compiled_again_and_replaced(start, tmp_path, suffix, damage):
    start()
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert start() == (20, False)
    assert start() == (20, True)
