"""Known answers: parties on different releases must derive the same bytes from one key."""

import hashlib
import hmac
from collections import Counter
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from ppdm.common.protocol.masked_sum import total

from ppdm.common.data.table import Categories
from ppdm.secure.keys import StudyKey

KEY = StudyKey(bytes(range(32)))
OTHERS = (StudyKey(bytes(range(1, 33))), StudyKey(bytes(range(32)), b"secret"))
# As release 1 gives them, for each of those keys.
TOKENS = [
    "94b215c3c7f20791c0c1080f92f20198",
    "94a13b654e94d894a85d76b96e6b3087",
    "3e997d75fbffc758e769497406d7c236",
]
ORDERS = ["030a01050402060b07080900", "05060108090200030b040a07", "030b0104020906000705080a"]


def token(key, text):
    return key.sorted_tokens(pa.array([text], pa.large_string()))[0]


def subkey(key, purpose):
    return hmac.digest(key.drawn, b"ppdm " + purpose + b"\0" + key.secret, "sha256")


def test_tokens_are_keyed_blake2b_and_depend_on_the_key_and_the_secret():
    assert [token(key, "Zoë-1").hex() for key in (KEY, *OTHERS)] == TOKENS
    for key in (KEY, *OTHERS):
        plain = hashlib.blake2b("ID Zoë-1".encode(), key=subkey(key, b"tokens"), digest_size=16)
        assert token(key, "Zoë-1") == plain.digest()


@pytest.mark.parametrize("shared_bytes", [0, 7, 8, 12])
def test_tokens_are_sorted_however_much_they_have_in_common(monkeypatch, shared_bytes):
    tags = np.random.default_rng(0).integers(256, size=(3000, 16), dtype=np.uint8)
    tags[::3, :shared_bytes] = 200
    monkeypatch.setattr("ppdm.client.study_key.blake2b_digests", lambda *_: tags)
    tokens, order = KEY.sorted_tokens(None)
    assert tokens == b"".join(sorted(map(bytes, tags))) == tags[order].tobytes()


def test_the_shuffle_is_fisher_yates_on_aes_and_depends_on_the_key_and_the_secret():
    codes = np.arange(12, dtype=np.uint8)
    assert [key.shuffled(7, codes).tobytes().hex() for key in (KEY, *OTHERS)] == ORDERS
    counter = (7).to_bytes(8, "big") + bytes(8)
    stream = Cipher(algorithms.AES(subkey(KEY, b"audit")), modes.CTR(counter)).encryptor()
    order = list(range(12))
    for last in range(12):
        other = int.from_bytes(stream.update(bytes(4)), "little") * (last + 1) >> 32
        order[last], order[other] = order[other], order[last]
    assert KEY.shuffled(7, codes).tolist() == order


def test_label_checks_agree_where_labels_do_and_hide_the_class():
    tokens = np.random.default_rng(0).bytes(16 * 4000)
    ours = Categories.of(["a", "b", None, "a"] * 1000)
    theirs = Categories.of(["a", "b", "missing", "0"] * 1000)
    first, second, foreign = (
        np.frombuffer(key.label_checks(tokens, label), "<u4")
        for key, label in ((KEY, ours), (KEY, theirs), (OTHERS[1], ours))
    )
    assert (first == second).tolist() == [True, True, False, False] * 1000
    assert len(set(first) | set(foreign)) == 8000


def test_each_query_has_its_own_even_shuffle_that_depends_on_the_key():
    key, other = StudyKey(bytes(32)), StudyKey(bytes(32), b"secret")
    codes = (np.arange(5000) // 20).astype(np.uint8)
    orders = [key.shuffled(0, codes), key.shuffled(1, codes), other.shuffled(0, codes), codes]
    assert all(sorted(order) == list(codes) for order in orders)
    assert all(abs(np.corrcoef(a, b)[0, 1]) < 0.06 for a, b in combinations(orders, 2))
    assert (key.shuffled(0, codes) == orders[0]).all()
    seen = Counter(
        bytes(key.shuffled(query, np.arange(3, dtype=np.uint8))) for query in range(3000)
    )
    assert len(seen) == 6
    assert all(420 < count < 580 for count in seen.values())


@pytest.mark.parametrize("dtype", [np.uint8, np.uint32, np.uint64])
@pytest.mark.parametrize("parties", [1, 2, 20])
def test_masks_add_up_to_zero(parties, dtype):
    key = StudyKey(bytes(range(32)))
    values = np.random.default_rng(0).integers(0, 10, (parties, 3, 50)).astype(dtype)
    uploads = [key.mask("scores", 7, own, place, parties) for place, own in enumerate(values)]
    assert np.array_equal(total(uploads), values.sum(axis=0))
    assert parties == 1 or (uploads[0] != values[0]).mean() > 0.95


def test_a_mask_is_fixed_by_its_key_purpose_query_and_party():
    key, zeros = StudyKey(bytes(range(32))), np.zeros(2, np.uint32)
    masks = [
        key.mask("scores", 0, zeros, 0, 3),
        key.mask("scores", 1, zeros, 0, 3),
        key.mask("scores", 0, zeros, 1, 3),
        key.mask("leaves", 0, zeros, 0, 3),
        StudyKey(bytes(32)).mask("scores", 0, zeros, 0, 3),
    ]
    assert len({mask.tobytes() for mask in masks}) == len(masks)
    assert masks[0].tolist() == [239656865, 4050286026]
