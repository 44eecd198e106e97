"""Find a study's damaged files. Parties send again what they can; else the study fails."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ppdm.common.basics.errors import OutOfStep
from ppdm.common.basics.files import checked_folder, recorded_digests
from ppdm.common.basics.integrity import Damaged, damage_in, damage_to
from ppdm.common.protocol import certificates
from ppdm.common.protocol.steps import RELEASE
from ppdm.server.store.home import CERTIFICATE, DATABASE, KEY, ServerHome
from ppdm.server.store.studies import Studies
from ppdm.server.store.study import Study

_ASK_FOR_IT = "Ask the operator to run `ppdm-server check`, and to copy the file from a backup."
_COPY_IT = "Copy it from a backup, or open a new study."


@dataclass(frozen=True)
class Loss:
    damage: Damaged
    party: str = ""
    upload: str = ""
    """The key of the party's upload. Empty for a file that the aggregator made."""


def losses_of(study: Study) -> list[Loss]:
    return [*_own_losses(study), *_lost_uploads(study)]


def check_uploads(study: Study) -> None:
    for loss in _lost_uploads(study):
        raise loss.damage


def is_intact(home: ServerHome, study: Study) -> bool:
    """If not, the study has been failed, or set to wait for the parties that can mend it."""
    studies, losses = Studies(home), losses_of(study)
    with home.database.transaction(writes=bool(losses)):
        if losses and studies.with_uid(study.uid).version != study.version:
            return False  # It has moved on, and its files with it.
        if final := [loss for loss in losses if not _can_be_resent(study, loss)]:
            studies.move(study, "failed", failure=failure_from(home, final[0].damage))
        else:
            for loss in losses:
                studies.ask_again(study, loss.party, loss.upload)
    return not losses


@contextmanager
def serving(home: ServerHome, study: Study, party: str) -> Iterator[None]:
    """Around a party's call that reads what the aggregator made for a study."""
    try:
        if not study.has_ended:
            if not study.folder.exists():  # What was in it is missed when it is needed.
                checked_folder(study.folder)
            for loss in _own_losses(study, lambda file: study.concerns(party, file)):
                raise loss.damage
        yield
    except (Damaged, FileNotFoundError) as error:
        damage = (
            error if isinstance(error, Damaged) else Damaged(Path(error.filename), "is missing")
        )
        if damage.path.name == DATABASE:
            raise
        if study.has_ended:
            name = _inside(home, damage.path)
            raise Damaged(name, f"{damage.fault} at the aggregator", _ASK_FOR_IT) from None
        studies = Studies(home)
        # A study that has moved on has deleted files on purpose, and `move` leaves it alone.
        studies.move(study, "failed", failure=failure_from(home, damage))
        studies.tidy(studies.with_uid(study.uid))
        raise OutOfStep("The study has moved on, or has failed.") from None


def failure_from(home: ServerHome, damage: Damaged) -> str:
    return (
        f"The aggregator's file {_inside(home, damage.path)} {damage.fault}. The operator can "
        "restore a backup with `ppdm-server restore`, or open a new study."
    )


def faults_in(home: ServerHome) -> Iterator[str]:
    """For `ppdm-server check`, which changes nothing. Opening the folder has checked the rest."""
    studies = Studies(home)
    try:
        certificates.load_key(home.path / KEY)
        stored = certificates.stored_certificate(home.path / CERTIFICATE)
        if not certificates.issued_by(stored, home.authority.certificate):
            raise Damaged(home.path / CERTIFICATE)
    except Damaged as damage:
        yield f"{damage.path} {damage.fault}. `ppdm-server run` makes a new one."
    for study in studies.where():
        while (losses := losses_of(study)) and (now := studies.with_uid(study.uid)) != study:
            study = now
        for loss in losses:
            if _can_be_resent(study, loss):
                remedy = f"{loss.party} will be asked to send it again."
            elif loss.upload and study.has_ended:
                remedy = f"Copy it from a backup, or run `ppdm-server purge {study.name}`."
            else:
                remedy = _COPY_IT
            yield f"{study.name}: {loss.damage.path} {loss.damage.fault}. {remedy}"


def _own_losses(study: Study, is_wanted: Callable[[str], bool] | None = None) -> list[Loss]:
    found = damage_in(study.folder, is_wanted)
    return [Loss(each) for each in found if study.needs(each.path.name)]


def _lost_uploads(study: Study) -> Iterator[Loss]:
    rewritten = recorded_digests(study.folder) if study.phase == "done" else {}
    for party, participant in study.participants.items():
        for upload, digest in participant.uploads.items():
            path = study.file_of(party, upload)
            # Erasure rewrites a release, and the folder then records its new digest.
            digests = rewritten.get(path.name) or [digest.hex()]
            if study.needs(path.name) and (damage := damage_to(path, digests)):
                yield Loss(damage, party, upload)


def _can_be_resent(study: Study, loss: Loss) -> bool:
    """A party can repeat the present round, and it keeps its release."""
    if study.has_ended or not loss.upload:
        return False
    if loss.upload == study.due_upload:
        return not study.is_overdue
    is_asked = study.participants[loss.party].must_resend
    return loss.upload == RELEASE.name and not (is_asked and study.is_overdue)


def _inside(home: ServerHome, path: Path) -> Path:
    """Parties have no need to know where the folder is."""
    return path.relative_to(home.path) if path.is_relative_to(home.path) else Path(path.name)
