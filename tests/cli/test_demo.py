import pytest

from ppdm.cli.demo import run_demo
from ppdm.report.verdict import verdict_of


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(2, 12))
def test_joining_helps_whatever_the_seed(seed, tmp_path):
    assert verdict_of(run_demo(tmp_path, seed)).headline.startswith("Yes")
