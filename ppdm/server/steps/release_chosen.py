"""Take a joint study's releases, which hold the chosen columns and no others."""

from pathlib import Path

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.names import folded
from ppdm.common.protocol.release_file import ReleaseFile, ReleasePlan
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.server.steps.base import Handler
from ppdm.server.steps.release import check_release
from ppdm.server.store.step_records import Choice
from ppdm.server.store.study import Study


def _plan(study: Study, party: str) -> ReleasePlan:
    choice = Choice.of(study)
    return ReleasePlan(
        columns=choice.columns_of(party), strength=choice.strength, bound=choice.bound
    )


def _check(path: Path, commit: wire.Commit, study: Study, party: str) -> None:
    check_release(path, commit, study, party)
    chosen = set(map(folded, Choice.of(study).columns_of(party)))
    if not chosen.issuperset(map(folded, ReleaseFile(path).manifest.features)):
        raise InputError("The release holds a column that the joint bound does not cover.")


HANDLER = Handler(request=_plan, check=_check)
