"""Take each party's release. The merge needs no work, as all share one row order."""

from pathlib import Path

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import find_column
from ppdm.common.protocol.release_file import ReleaseFile
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.server.steps.base import Handler
from ppdm.server.store.study import Study


def check_release(path: Path, commit: wire.Commit, study: Study, party: str) -> None:
    release = ReleaseFile(path, trusted=False)
    if release.rows != study.matched_rows or commit.rows != study.matched_rows:
        raise InputError(f"The release must have the study's {study.matched_rows:,} matched rows.")
    label = release.manifest.label
    if not study.participants[party].holds_label:
        if label is not None:
            raise InputError("The release holds a label, though its tokens said that it has none.")
    elif label is None or find_column(study.config.label, [label]) is None:
        raise InputError("The release lacks the study's label, though its tokens promised it.")


HANDLER = Handler(check=check_release)
