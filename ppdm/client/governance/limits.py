"""A limit that a party has once tightened for a study is never forgotten, even after a refusal."""

import json
from collections.abc import Mapping
from typing import Any

from ppdm.client.store.workspace import Workspace
from ppdm.common.basics.files import write_atomically
from ppdm.common.model.options import DEFAULT_LIMITS, PartyOptions

_FILE = "limits.json"


def strict_limits(given: Mapping[str, Any]) -> dict[str, float]:
    """Those of the given limits that allow no more than the defaults do."""
    return {
        name: limit
        for name, limit in given.items()
        if name in DEFAULT_LIMITS and limit is not None and limit <= DEFAULT_LIMITS[name]
    }


def remember_limits(workspace: Workspace, options: PartyOptions) -> None:
    """Before anything can be refused. Each limit keeps the strictest value that it was given."""
    known = remembered_limits(workspace)
    given = strict_limits(options.given())
    strictest = known | {name: min(limit, known.get(name, limit)) for name, limit in given.items()}
    if strictest != known:
        write_atomically(workspace.folder / _FILE, json.dumps(strictest).encode(), private=True)


def remembered_limits(workspace: Workspace) -> dict[str, float]:
    """They stand in wherever a later run gives none."""
    path = workspace.folder / _FILE
    if not path.exists():
        return {}
    return strict_limits(PartyOptions.from_json(path.read_bytes(), str(path)).given())
