"""What a party may fetch, and when."""

import io
from typing import BinaryIO

from ppdm.common.basics.errors import InputError, NotAccepted, OutOfStep
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.server.auditing import plan_for
from ppdm.server.results import StoredResults
from ppdm.server.study import Study

_PHASES = {
    wire.DOWNLOAD_KIND_MATCHES: "releasing",
    wire.DOWNLOAD_KIND_AUDIT_PLAN: "auditing",
    wire.DOWNLOAD_KIND_FINDINGS: "done",
    wire.DOWNLOAD_KIND_PREDICTIONS: "done",
}


def open_download(study: Study, party: str, kind: wire.DownloadKind) -> BinaryIO:
    if kind not in _PHASES:
        raise InputError("There is no such kind of download.")
    if study.phase != _PHASES[kind]:
        raise OutOfStep(f"The study is {study.phase}, and has no such download now.")
    if kind == wire.DOWNLOAD_KIND_MATCHES:
        return study.file_of(party, "matches").open("rb")
    if kind == wire.DOWNLOAD_KIND_AUDIT_PLAN:
        return io.BytesIO(plan_for(study, party).model_dump_json().encode())
    results = StoredResults.load(study.results_file)
    if kind == wire.DOWNLOAD_KIND_FINDINGS:
        return io.BytesIO(results.view_for(party).model_dump_json().encode())
    if party not in results.label_holders:
        raise NotAccepted("Predictions go to the label's holders alone.")
    if study.purged or not results.report.rows.unlabelled:
        raise OutOfStep("The study has no predictions, or they were purged.")
    return study.predictions_file.open("rb")
