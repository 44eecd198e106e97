import pytest

import ppdm


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def read(saved):
    """Text to {column: cells}, with None for a missing value and dates as text."""

    def read_it(content, **options):
        path = saved(content) if isinstance(content, str | bytes) else content
        frame = ppdm.read_table(path, **options)
        for name in frame.select_dtypes("datetime"):
            frame[name] = frame[name].map(str, na_action="ignore").astype("str")
            frame[name] = frame[name].str.removesuffix(" 00:00:00")
        return frame.astype(object).where(frame.notna(), None).to_dict("list")

    return read_it


@pytest.fixture
def refusal(read):
    def message(content, **options):
        with pytest.raises(ppdm.InputError) as caught:
            read(content, **options)
        return str(caught.value).split(": ", 1)[-1]

    return message


@pytest.fixture
def small_blocks(monkeypatch):
    """So that a small file crosses many blocks."""
    monkeypatch.setattr("ppdm.readers.formats.decoding.BLOCK_BYTES", 257)
