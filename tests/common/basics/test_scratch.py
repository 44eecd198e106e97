import os

from ppdm.common.basics.files import checked_folder, recorded_digests, write_atomically
from ppdm.common.basics.scratch import is_scratch, scratch_folder


def test_only_files_in_a_scratch_folder_go_without_syncing_and_digests(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", synced.append)
    with scratch_folder() as scratch:
        write_atomically(checked_folder(scratch / "study") / "file", b"cells")
        assert (scratch / "study" / "file").read_bytes() == b"cells"
        assert not synced
        assert not recorded_digests(scratch / "study")
        assert not is_scratch(scratch.with_name(f"{scratch.name} too"))

        write_atomically(checked_folder(tmp_path / "study") / "file", b"cells")
        assert synced
        assert "file" in recorded_digests(tmp_path / "study")
    assert not scratch.parent.exists()
    assert not is_scratch(scratch)
