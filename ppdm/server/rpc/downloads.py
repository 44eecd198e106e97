"""What a party may fetch, and when."""

import io
from typing import BinaryIO

from ppdm.common.basics.errors import InputError, NotAccepted, OutOfStep
from ppdm.common.basics.integrity import check_file
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.server.steps.base import handler_of
from ppdm.server.steps.masked_predictions import open_sums
from ppdm.server.steps.scoring_plans import scoring_plan
from ppdm.server.store.results import StoredResults
from ppdm.server.store.study import Study

_RESULTS = (wire.DOWNLOAD_KIND_FINDINGS, wire.DOWNLOAD_KIND_PREDICTIONS)
_SCORING = (wire.DOWNLOAD_KIND_SCORING_PLAN, wire.DOWNLOAD_KIND_MASKED_PREDICTIONS)


def open_download(study: Study, party: str, request: wire.DownloadRequest) -> BinaryIO:
    kind, step = request.kind, study.step
    if not kind or kind not in wire.DownloadKind.values():
        raise InputError("There is no such kind of download.")
    if study.phase == "done" and kind in _SCORING:
        return _open_scoring(study, party, kind)
    if study.phase == "done" and kind in _RESULTS and not study.config.batch:
        return _open_result(study, party, kind)
    if step is None or kind not in step.downloads or request.round != study.round:
        raise OutOfStep(f"The study is {study.phase}, and has no such download now.")
    if kind == wire.DOWNLOAD_KIND_MATCHES:
        return study.file_of(party, step.people).open("rb")
    request_for = handler_of(step).request
    assert request_for is not None
    return io.BytesIO(request_for(study, party).model_dump_json().encode())


def _open_scoring(study: Study, party: str, kind: wire.DownloadKind) -> BinaryIO:
    plan = scoring_plan(study, party)
    if kind == wire.DOWNLOAD_KIND_SCORING_PLAN:
        return io.BytesIO(plan.model_dump_json().encode())
    # Every party holds the study key, which is all that it takes to read them.
    if party not in plan.label_holders:
        raise NotAccepted("Predictions go to the label's holders alone.")
    is_scored = study.config.batch or StoredResults.load(study.results_file).is_scored
    if study.purged or not is_scored:
        raise OutOfStep("The study has no predictions, or they were purged.")
    return open_sums(study, party)


def _open_result(study: Study, party: str, kind: wire.DownloadKind) -> BinaryIO:
    results = StoredResults.load(study.results_file)
    if kind == wire.DOWNLOAD_KIND_FINDINGS:
        return io.BytesIO(results.view_for(party).model_dump_json().encode())
    if party not in results.label_holders:
        raise NotAccepted("Predictions go to the label's holders alone.")
    if study.purged or not results.report.rows.unlabelled or study.config.kind != "plain":
        raise OutOfStep("The study has no predictions, or they were purged.")
    check_file(study.predictions_file)
    return study.predictions_file.open("rb")
