"""Check stored files against the digests that files.py recorded. Release 1 recorded none."""

import errno
from collections.abc import Callable, Collection
from pathlib import Path

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.files import ABSENT, recorded_digests, state_on_disk


class Damaged(InputError):
    """A file of ppdm's own is not as it was stored."""

    def __init__(
        self, path: Path, fault: str = "is damaged", remedy: str = "Restore it from a backup."
    ) -> None:
        super().__init__(path, fault, remedy)
        self.path, self.fault, self.remedy = path, fault, remedy

    def __str__(self) -> str:
        return f"{self.path} {self.fault}. {self.remedy}"


def damage_to(path: Path, digests: Collection[str]) -> Damaged | None:
    """`digests` are those that the file may have, in hex."""
    try:
        found = state_on_disk(path)
    except OSError as error:
        if error.errno not in (errno.EIO, errno.EISDIR):
            raise
        return Damaged(path, f"cannot be read ({error.strerror})")
    if found in digests:
        return None
    return Damaged(path, "is missing" if found == ABSENT else "has changed since it was stored")


def check_file(path: Path) -> None:
    if damage := _recorded_damage(path):
        raise damage


def damage_in(folder: Path, is_wanted: Callable[[str], bool] | None = None) -> list[Damaged]:
    # The records are listed once, and again only for a file that does not fit them.
    recorded = recorded_digests(folder)
    names = filter(is_wanted, sorted(recorded))
    suspects = (name for name in names if damage_to(folder / name, recorded[name]))
    found = (_recorded_damage(folder / name) for name in suspects)
    return [damage for damage in found if damage]


def _recorded_damage(path: Path) -> Damaged | None:
    """Another thread may replace the file meanwhile, which shows in its record."""
    digests, damage = None, None
    while (latest := recorded_digests(path.parent).get(path.name)) != digests:
        digests = latest
        if not digests or not (damage := damage_to(path, digests)):
            return None
    return damage
