"""Erase people at a party's request. It names them by their rows in the study, and by nothing else.

Their rows are emptied and stay in place, as the parties' own files count on the order.
The people whom a study scored, and neither counted nor released, are numbered after its rows.
"""

from __future__ import annotations

import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.files import checked_folder, write_atomically
from ppdm.common.basics.integrity import check_file
from ppdm.common.data.blanking import blank_rows
from ppdm.common.data.table import Flags, Positions
from ppdm.common.protocol.scoring import ERASED, TOTALS, WORD
from ppdm.server.engine.repair import losses_of
from ppdm.server.store.merge import Merge
from ppdm.server.store.results import StoredResults
from ppdm.server.store.studies import Studies
from ppdm.server.store.study import ROW_BYTES, Study

_ONE_AT_A_TIME = threading.Lock()


def erase(studies: Studies, study: Study, party: str, rows: Sequence[int]) -> None:
    """Safe to repeat. A study that is running rests on those people, and cannot go on as it was."""
    with _ONE_AT_A_TIME:
        if studies.withdraw(study, party) == "done":
            _erase_rows(studies, studies.with_uid(study.uid), party, np.array(rows, np.intp))
        studies.tidy(studies.with_uid(study.uid))


def remaining_rows(study: Study) -> Positions:
    return np.setdiff1d(np.arange(study.matched_rows), _read_rows(study.erased_file))


def _erase_rows(studies: Studies, study: Study, party: str, rows: Positions) -> None:
    people = _people(study) if rows.max(initial=0) >= study.matched_rows else study.matched_rows
    if rows.max(initial=0) >= people:
        raise InputError(f"The study has {people:,} rows, and the request names more.")
    before = _read_rows(study.erased_file)
    erased = np.union1d(before, rows)
    if len(erased) == len(before):
        return
    if not study.purged:
        checked_folder(study.folder)  # Release 1's has no digests yet.
        for loss in losses_of(study):  # Rewritten, a damaged file would pass for a sound one.
            raise loss.damage
        if study.predictions_file.exists():
            blank_rows(study.predictions_file, np.flatnonzero(np.isin(_predicted(study), erased)))
        if study.masked_predictions_file.exists():
            _erase_masked(study, np.isin(_scored(study), erased))
        for each in study.participants:
            if (release := study.file_of(each, "release")).exists():
                blank_rows(release, erased[erased < study.matched_rows])
    _write_rows(study.erased_file, erased)  # Last, so that a retry after a crash does it all.
    studies.note(study, "people erased", party)


def _erase_masked(study: Study, is_erased: Flags) -> None:
    words = np.fromfile(study.masked_predictions_file, WORD)
    if is_erased.any():
        words[:-TOTALS].reshape(len(is_erased), -1)[is_erased] = ERASED
        write_atomically(study.masked_predictions_file, words.tobytes())


def _people(study: Study) -> int:
    if study.config.kind in ("plain", "scoring"):
        return study.matched_rows
    return StoredResults.load(study.results_file).report.rows.matched


def _scored(study: Study) -> Positions:
    at_home = np.arange(study.matched_rows, _people(study))
    return at_home if len(at_home) else _predicted(study)


def _predicted(study: Study) -> Positions:
    """The rows that have predictions. Kept, as an emptied row looks unlabelled too."""
    if study.model_from_uid:
        return np.arange(study.matched_rows)
    if not study.predicted_file.exists():
        _write_rows(study.predicted_file, np.flatnonzero(Merge(study).label().missing))
    return _read_rows(study.predicted_file)


def _read_rows(path: Path) -> Positions:
    check_file(path)
    data = path.read_bytes() if path.exists() else b""
    return np.frombuffer(data, f"<u{ROW_BYTES}").astype(np.intp)


def _write_rows(path: Path, rows: Positions) -> None:
    write_atomically(path, rows.astype(f"<u{ROW_BYTES}").tobytes())
