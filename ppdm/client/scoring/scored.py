"""What a party keeps of a scoring that it has agreed to."""

from __future__ import annotations

from typing import Literal

import pandas as pd

from ppdm.client.scoring.prediction_parts import MaskedScoring
from ppdm.client.store.workspace import Workspace
from ppdm.client.transport.connection import Connection
from ppdm.common.basics.documents import load_document
from ppdm.common.basics.files import write_atomically
from ppdm.common.basics.frozen import Frozen
from ppdm.common.basics.text import counted
from ppdm.common.data.frames import predictions_frame
from ppdm.common.protocol.scoring import ScoringPlan
from ppdm.common.v1 import federation_pb2 as wire

_FILE = "scoring.json"


class Scored(Frozen):
    format: Literal[1] = 1
    plan: ScoringPlan
    unseen: int
    """The people who have, in this party's columns, a category that nobody in the study had."""
    unseen_told: int
    """What the party adds to the count that the label's holders get."""
    is_delivered: bool = False

    @classmethod
    def load(cls, workspace: Workspace) -> Scored:
        return load_document(cls, workspace.folder / _FILE)

    @staticmethod
    def is_stored(workspace: Workspace) -> bool:
        return (workspace.folder / _FILE).exists()

    def save(self, workspace: Workspace) -> None:
        write_atomically(workspace.folder / _FILE, self.model_dump_json().encode(), private=True)

    def unseen_remarks(self) -> list[str]:
        people = counted(self.unseen, "person", "people")
        return [f"{people} met an unseen category in your columns."] if self.unseen else []

    def fetch(
        self, connection: Connection, workspace: Workspace, people: int
    ) -> tuple[dict[str, pd.DataFrame], list[str]]:
        """For a label holder: each model's predictions, and a remark on the others' categories."""
        plan, record = self.plan, workspace.record
        kind, size = wire.DOWNLOAD_KIND_MASKED_PREDICTIONS, plan.result_size(people)
        sums = connection.fetch(record.config.name, kind, size)
        shares, unseen = MaskedScoring(record.key, plan, people).read(sums)
        frames = {
            name: predictions_frame(name, plan.classes, shares[name], plan.class_weights)
            for name in record.config.classifiers
            if name in shares
        }
        others = counted(unseen - self.unseen_told, "person", "people")
        remark = f"Other parties count {others} with an unseen category."
        return frames, [remark] if unseen != self.unseen_told else []
