"""An output folder belongs to the study that its report or record names."""

import json
from contextlib import suppress
from pathlib import Path

from ppdm.common.basics.errors import InputError


def refuse_other_study(out: Path, study: str | None) -> bool:
    """The result is whether the folder holds this study's files. A preview is of no study."""
    owners = set()
    for name in ("report.json", "record.json"):
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            owners.add(str(json.loads((out / name).read_bytes())["study"]))
    for other in owners - {study}:
        raise InputError(
            f"{out} holds the files of the study {other[:80]!r}, and nothing in it was changed. "
            "Give another folder in --out."
        )
    return bool(owners)
