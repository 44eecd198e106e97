"""predictions.csv: a label holder's IDs, with each model's class and probabilities."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from ppdm.client.results.expected_values import with_expected_values
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics.files import replacing
from ppdm.common.data.frames import write_csv
from ppdm.common.data.table import Positions


def frame_of(
    workspace: Workspace,
    by_model: Mapping[str, pd.DataFrame],
    predicted: Positions,
    wanted: Positions,
) -> pd.DataFrame:
    """`by_model` is about the copy's `predicted` rows. The other `wanted` ones are left empty."""
    wanted = wanted[workspace.is_present(wanted)]
    frame = pd.concat(list(with_expected_values(workspace, by_model).values()), axis=1)
    frame = frame.set_axis(predicted).reindex(wanted).reset_index(drop=True)
    ids = workspace.ids(wanted).to_pandas()
    frame.insert(0, workspace.record.table.id_name, ids, allow_duplicates=True)
    return frame


def write_predictions_file(frame: pd.DataFrame, path: Path) -> None:
    with replacing(path, private=True) as file:  # It holds IDs.
        write_csv(frame, file)
