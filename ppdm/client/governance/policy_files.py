"""Read the site policy from the party's file and the machine's. The strictest value wins."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ppdm.client.governance.policy import Policy
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.basics.files import read_toml
from ppdm.common.basics.names import unknown
from ppdm.sanitizers.registry import METHODS

FILE = "policy.toml"
_LISTS = ("methods", "never_release", "sensitive", "exclude_ids")


def _any_of(lists: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for names in lists for name in names))


def _each_of(lists: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(name for name in _any_of(lists) if all(name in names for names in lists))


_STRICTEST: dict[str, Callable[[Sequence[Any]], Any]] = {
    "max_risk": min,
    "max_joint_risk": min,
    "max_disclosure": min,
    "max_epsilon": min,
    "max_total_epsilon": min,
    "min_leaf": max,
    "methods": _each_of,
    "never_release": _any_of,
    "sensitive": _any_of,
    "min_people": max,
    "allow_publish": all,
    "allow_share_units": all,
    "exclude_ids": _any_of,
    "max_scorings_per_person": min,
    "retention_days": min,
}


def machine_files() -> list[Path]:
    if os.name != "nt":
        return [Path("/etc/ppdm") / FILE]
    # Anyone can set the variable, so the usual place counts as well.
    folders = dict.fromkeys([r"C:\ProgramData", os.environ.get("PROGRAMDATA", r"C:\ProgramData")])
    return [Path(folder) / "ppdm" / FILE for folder in folders]


def load_policy(home: Path | None) -> Policy:
    """As the files stand now. Without a party's folder, the machine's own."""
    return strictest(read_files(home))[0]


def read_files(home: Path | None) -> dict[Path, Policy]:
    """Each policy file that exists. One that cannot be understood stops every release."""
    found = {}
    for path in [*machine_files(), *([home.absolute() / FILE] if home else [])]:
        try:
            if _exists(path):
                found[path] = _read(path)
        except (InputError, OSError) as error:
            cause = f"{path}: {error.strerror}." if isinstance(error, OSError) else error
            raise PrivacyRefusal(
                f"The site policy cannot be read, so nothing may leave until it is mended. {cause}"
            ) from None
    return found


def strictest(files: dict[Path, Policy]) -> tuple[Policy, dict[str, list[Path]]]:
    """The policy in force and, for each key that is set, the files that its value comes from."""
    values, sources = {}, {}
    for key, combine in _STRICTEST.items():
        stated = {path: getattr(p, key) for path, p in files.items() if key in p.model_fields_set}
        if stated:
            values[key] = combine(list(stated.values()))
            sources[key] = [path for path in stated if key in _LISTS or stated[path] == values[key]]
    return Policy(**values), sources


def _exists(path: Path) -> bool:
    """A link that leads nowhere, or a folder that may not be entered, is not an absent policy."""
    try:
        path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return path.parent.is_symlink() and not path.parent.exists()
    return True


def _read(path: Path) -> Policy:
    stated = read_toml(path)
    values = {key.replace("-", "_"): value for key, value in stated.items()}
    if len(values) < len(stated):
        raise InputError(f"{path} has a key twice, with hyphens and with underscores.")
    values |= {key: [values[key]] for key in _LISTS if isinstance(values.get(key), str)}
    policy = Policy.checked(values, str(path))
    for method in policy.methods or ():
        if method not in METHODS:
            raise InputError(f"{path}: {unknown('method', method, METHODS)}")
    if policy.exclude_ids:
        return policy.replace(exclude_ids=[str(path.parent / name) for name in policy.exclude_ids])
    return policy
