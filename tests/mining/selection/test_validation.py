import numpy as np
import pytest

from ppdm.mining.examples import Examples
from ppdm.mining.selection.validation import Validator
from tests.mining.samples import people


def test_noise_validates_at_chance_and_signal_well_above():
    validator = Validator(Examples(*people(600)))
    assert validator.score(np.array([False, False, True, True])).auc == pytest.approx(0.5, abs=0.08)
    assert validator.score(np.array([True, True, False, False])).auc > 0.93
