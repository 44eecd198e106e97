import numpy as np
import pytest

from ppdm.common.model.release import LevelNoise
from ppdm.measures.levels import state_counts, transition_matrix
from ppdm.sanitizers.channels import Transitions


@pytest.mark.parametrize("people", [1, 300, 70_000])
@pytest.mark.parametrize(("levels", "strength"), [(1, 1.0), (7, 0.01), (255, 0.05), (255, 9.0)])
def test_a_draw_is_the_state_at_which_its_row_passes_the_chance(people, levels, strength):
    codes = np.random.default_rng(0).integers(-1, levels, size=5000).astype(np.int16)
    noise = LevelNoise(strength=strength, kind="ordered", redraws_missing=strength > 1)
    matrix = transition_matrix(state_counts(codes, levels), noise)
    drawn = np.arange(people) % len(codes)
    cells = Transitions(codes, matrix).draw(drawn, np.random.default_rng(1))
    chances = np.random.default_rng(1).random(people)
    expected = (matrix.cumsum(axis=1)[codes[drawn]] <= chances[:, None]).sum(axis=1)
    np.testing.assert_array_equal(cells, expected)
