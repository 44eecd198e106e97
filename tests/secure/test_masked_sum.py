from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from ppdm.secure.keys import StudyKey
from ppdm.secure.masked_sum import DoesNotAddUp, MaskedSum, ascending, shuffled_total, total

KEY = StudyKey(bytes(range(32)))
quick = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def sides(count, query="q", key=KEY):
    senders = tuple(f"party{i}" for i in range(count))
    return [MaskedSum(key, query, senders, party) for party in senders]


@quick
@given(
    st.sampled_from([np.uint32, np.uint64]).flatmap(
        lambda t: arrays(t, st.tuples(st.integers(1, 6), st.integers(0, 40)))
    )
)
def test_the_masks_cancel_whatever_the_words(words):
    parts = [side.masked(own) for side, own in zip(sides(len(words)), words, strict=True)]

    assert np.array_equal(total(parts), words.sum(axis=0, dtype=words.dtype))


@quick
@given(arrays(np.uint32, st.tuples(st.integers(1, 5), st.integers(0, 40))))
def test_shuffled_parts_add_up_to_each_persons_total_in_another_order(words):
    parts = [side.shuffled_part(own) for side, own in zip(sides(len(words)), words, strict=True)]

    assert sorted(shuffled_total(parts)) == sorted(words.sum(axis=0, dtype=np.uint32))


@quick
@given(
    arrays(
        np.uint64,
        st.tuples(st.just(2), st.integers(1, 50)),
        elements=st.sampled_from([0, 1, 2, 2**40, 2**64 - 1]),
    )
)
def test_keys_are_ordered_by_both_halves(keys):
    order = ascending(keys[0], lambda tied: keys[1][tied])

    assert keys.T[order].tolist() == sorted(keys.T.tolist())


def test_all_parts_but_one_look_random():
    parts = [side.masked(np.zeros(20_000, np.uint32)) for side in sides(3)]

    for seen in (*parts, parts[0] + parts[1], parts[1] + parts[2]):
        assert stats.chisquare(np.bincount(seen.view(np.uint8), minlength=256)).pvalue > 1e-4


def test_another_query_key_or_party_has_other_masks_that_do_not_cancel():
    zeros, other_key = np.zeros(4, np.uint32), StudyKey(bytes(range(32)), b"secret")
    own = [*sides(3), sides(3, "r")[0], sides(3, key=other_key)[0]]
    assert len({side.masked(zeros).tobytes() for side in own}) == len(own)

    with pytest.raises(DoesNotAddUp):
        shuffled_total([sides(2)[0].shuffled_part(zeros), sides(2, "r")[1].shuffled_part(zeros)])


def test_each_query_has_its_own_even_shuffle():
    def order(query, size):
        return shuffled_total([sides(1, query)[0].shuffled_part(np.arange(size, dtype=np.uint32))])

    orders = [order("a", 5000), order("b", 5000), np.arange(5000)]
    assert all(abs(np.corrcoef(a, b)[0, 1]) < 0.06 for a, b in combinations(orders, 2))
    seen = Counter(order(str(query), 3).tobytes() for query in range(1800))
    assert len(seen) == 6 and stats.chisquare(list(seen.values())).pvalue > 1e-3
