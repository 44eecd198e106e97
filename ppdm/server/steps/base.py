"""What the aggregator's side of a step consists of. Each part is safe to repeat."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from ppdm.common.basics import limits
from ppdm.common.basics.frozen import Frozen
from ppdm.common.protocol.steps import Step
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.server.store.study import Study

Columns = Mapping[str, Any]
"""What to store in the database, by column."""


@dataclass(frozen=True)
class Handler:
    prepare: Callable[[Study], bool] = lambda study: study.round == 0
    """Stores what the parties will fetch in this round. False ends the step without it."""
    request: Callable[[Study, str], Frozen] | None = None
    """What this party is asked to do."""
    max_upload_bytes: Callable[[Study, str], int] = lambda study, party: limits.MAX_UPLOAD_BYTES
    check: Callable[[Path, wire.Commit, Study, str], Columns | None] | None = None
    """Refuses an upload, or gives what to note about the party."""
    conclude: Callable[[Study], Columns | None] = lambda study: None
    """Runs once a round's uploads are in, and gives what to note about the study."""
    is_heavy: bool = False
    """Only a few such steps run at once."""


def handler_of(step: Step) -> Handler:
    """Imported on first use, so that the operator's commands do not wait for the mining code."""
    handler: Handler = import_module(f"{__package__}.{step.name}").HANDLER
    return handler
