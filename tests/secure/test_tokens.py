"""Known answers: parties on different machines must derive the same tokens from one key."""

import hashlib
import hmac

import numpy as np
import pyarrow as pa
import pytest

from ppdm.common.data.table import Categories
from ppdm.secure.keys import StudyKey
from ppdm.secure.tokens import label_checks, sorted_tokens

KEY = StudyKey(bytes(range(32)))
OTHERS = (StudyKey(bytes(range(1, 33))), StudyKey(bytes(range(32)), b"secret"))
# For each of those keys.
TOKENS = [
    "94b215c3c7f20791c0c1080f92f20198",
    "94a13b654e94d894a85d76b96e6b3087",
    "3e997d75fbffc758e769497406d7c236",
]


def token(key, text):
    return sorted_tokens(key, pa.array([text], pa.large_string()))[0]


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
    monkeypatch.setattr("ppdm.secure.tokens.blake2b_digests", lambda *_: tags)
    tokens, order = sorted_tokens(KEY, None)
    assert tokens == b"".join(sorted(map(bytes, tags))) == tags[order].tobytes()


def test_label_checks_agree_where_labels_do_and_hide_the_class():
    tokens = np.random.default_rng(0).bytes(16 * 4000)
    ours = Categories.of(["a", "b", None, "a"] * 1000)
    theirs = Categories.of(["a", "b", "missing", "0"] * 1000)
    first, second, foreign = (
        np.frombuffer(label_checks(key, tokens, label), "<u4")
        for key, label in ((KEY, ours), (KEY, theirs), (OTHERS[1], ours))
    )
    assert (first == second).tolist() == [True, True, False, False] * 1000
    assert len(set(first) | set(foreign)) == 8000
