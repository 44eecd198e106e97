import errno
import os
import stat
from pathlib import Path

import pytest

from ppdm.common.basics.files import checked_folder, discard, write_atomically
from ppdm.common.basics.integrity import damage_in


class Killed(BaseException):
    pass


@pytest.mark.parametrize("before", ["absent", "unrecorded", "recorded"])
@pytest.mark.parametrize("renamed", [False, True])
def test_a_crash_around_the_rename_is_not_taken_for_damage(tmp_path, monkeypatch, before, renamed):
    path, real = checked_folder(tmp_path) / "file", Path.replace
    if before != "absent":
        (write_atomically if before == "recorded" else Path.write_bytes)(path, b"old")

    def replace(source, target):
        if renamed:
            real(source, target)
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Path, "replace", replace)
        write_atomically(path, b"new")
    assert not damage_in(tmp_path)
    write_atomically(path, b"newer")
    path.write_bytes(b"old")
    assert [damage.path for damage in damage_in(tmp_path)] == [path]
    discard(path)
    assert not damage_in(tmp_path)


def test_a_mount_that_cannot_sync_a_folder_is_tolerated(tmp_path, monkeypatch):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", fsync)
    write_atomically(checked_folder(tmp_path) / "file", b"data")
    assert (tmp_path / "file").read_bytes() == b"data"
