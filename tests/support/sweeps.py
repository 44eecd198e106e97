"""A sweep's usual cases run in `make test`, and all of the others in `make soak`."""

import pytest


def mostly_soak(cases, *usual):
    assert set(usual) <= set(cases)
    return [case if case in usual else pytest.param(case, marks=pytest.mark.soak) for case in cases]
