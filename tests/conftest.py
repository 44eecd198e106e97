import os
from pathlib import Path

import pytest

# Test processes already fill the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

SHARED = Path(os.environ.get("PPDM_SHARED", Path(__file__).parents[2] / "shared"))


@pytest.fixture(scope="session")
def shared():
    """The folder of public datasets and reference outputs, which is kept outside the project."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the public datasets are not in ../shared, and PPDM_SHARED is not set")
    return SHARED


@pytest.fixture
def federation(tmp_path):
    """A running aggregator that the hospital, the insurer and the pharmacy have joined."""
    from tests.support.federation import Federation

    with Federation(tmp_path) as made:
        yield made.start().join()


@pytest.fixture(scope="session")
def postgres():
    """One PostgreSQL server for all tests, so each makes tables under names of its own."""
    from tests.support.postgres import running

    with running() as server:
        yield server
