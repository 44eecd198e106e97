"""One set of bands from those of several sites."""

import pytest

from ppdm.common.model.bands import Bands, just_above
from ppdm.common.model.queries import Banding
from ppdm.server.steps.site_bands import shared_bands


@pytest.mark.parametrize("cut", [just_above(0), 0.5, 1])
def test_0_and_1_make_two_bands_where_one_site_lists_them_and_another_cuts(cut):
    two = Bands(party="a", column="x", kind="number", named=2, sizes=[300, 100, 0, 0])
    query = Banding(party="a", column="x", bands=8, rho=0.1, delta=1e-9)
    shared = shared_bands(
        query, [two.replace(values=[0, 1]), two.replace(cuts=[cut])], [400] * 2, 0
    )
    assert (shared.cuts, shared.sizes) == ((cut,), (600, 200, 0, 0))
