"""Folders that do not outlive this process, so that nothing in them need survive a power cut."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

_in_use: set[Path] = set()


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Files in it are neither synced to the disk nor given digests."""
    with TemporaryDirectory(prefix="ppdm-", ignore_cleanup_errors=True) as name:
        folder = Path(name) / "in use"
        folder.mkdir()
        _in_use.add(folder)
        try:
            yield folder
        finally:
            _in_use.discard(folder)
            with suppress(OSError):  # After Ctrl-C, threads could add files while it is emptied.
                folder.rename(folder.with_name("finished"))


def is_scratch(path: Path) -> bool:
    return any(path.parts[: len(folder.parts)] == folder.parts for folder in tuple(_in_use))
