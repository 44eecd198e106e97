import pytest

from tests.support.clinic import Clinic


@pytest.fixture
def clinic(federation, monkeypatch):
    return Clinic(federation, monkeypatch)
