import numpy as np
import pyarrow as pa
import pytest

from ppdm.common.protocol.id_forms import IdForm

WIDE = np.random.default_rng(0).integers(100_000, 10**6, 200).tolist()
SOME_SHORT = [*WIDE, *range(4000, 4100)]


def form(numbers, spelled, *strays):
    return IdForm.of(pa.array([*map(spelled.format, numbers), *strays], pa.large_string()))


@pytest.mark.parametrize(
    ("kept", "lost"),
    [
        (form(SOME_SHORT, "{:06}"), form(SOME_SHORT, "{}")),
        (form([*WIDE, 99_999], "{:06}"), form([*WIDE, 99_999], "{}")),
        (form([7, 123_456], "{:06}"), form([7, 123_456], "{}")),
        (form(SOME_SHORT, "{:06}", "1", "test"), form(SOME_SHORT, "{}")),
        (form(SOME_SHORT, "{:06}"), form(SOME_SHORT[:-9], "{:06}", "4099")),
        (form(SOME_SHORT, "NHS-{:06}"), form(SOME_SHORT, "{}.0")),
        (form(SOME_SHORT, "P{:06}"), form(SOME_SHORT, "P{}")),
    ],
)
def test_lost_leading_zeros_show_however_few(kept, lost):
    assert lost.lacks_zeros_of(kept) and not kept.lacks_zeros_of(lost)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (form(SOME_SHORT, "{:06}"), form(WIDE, "{:06}")),
        (form(SOME_SHORT, "{:06}"), form(WIDE[:5], "{:06}")),
        (form(SOME_SHORT, "NHS-{:06}"), form(WIDE, "{:06}")),
        (form(range(300), "{}"), form(range(150, 300), "{}")),
        (form(SOME_SHORT, "{:06x}"), form(WIDE, "{:06x}")),
        (form(SOME_SHORT, "A{:06}"), form(SOME_SHORT, "A{:06}", "B12")),
    ],
)
def test_other_differences_are_no_lost_zeros(one, other):
    assert not one.lacks_zeros_of(other) and not other.lacks_zeros_of(one)
