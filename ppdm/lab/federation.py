"""A whole federation in one process: the real server and clients, over mutual TLS on loopback."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ppdm.client.connection import Connection
from ppdm.client.joining import join
from ppdm.client.outputs import write_outputs
from ppdm.client.study import take_part
from ppdm.client.submission import ApprovesAll, Submission
from ppdm.client.workspace import Workspace
from ppdm.common.errors import InputError, PpdmError, StudyFailed
from ppdm.common.holding import Holding
from ppdm.common.options import PartyOptions
from ppdm.common.table import Positions
from ppdm.common.terms import Terms
from ppdm.lab.dealing import own_options
from ppdm.server.aggregator import Aggregator
from ppdm.server.home import ServerHome
from ppdm.server.members import Members
from ppdm.server.settings import ServerSettings
from ppdm.server.studies import Studies
from ppdm.server.study import Study


@dataclass(frozen=True)
class Finished:
    study: Study
    matched: dict[str, Positions]
    """Each party's rows, in the study's order."""


@contextmanager
def run_federation(
    holdings: Mapping[str, Holding],
    terms: Terms,
    options: PartyOptions,
    seed: int | None,
    out: Path | None,
) -> Iterator[Finished]:
    """The study's files last until the block ends."""
    settings = ServerSettings(host="127.0.0.1", port=0, enrol_port=0)
    with (
        TemporaryDirectory(prefix="ppdm-", ignore_cleanup_errors=True) as folder,
        ServerHome.create(Path(folder) / "server", settings) as home,
    ):
        studies = Studies(home)
        matched: dict[str, Positions] = {}
        uid = studies.open(terms).uid

        def be(party: str) -> None:
            submission = Submission(
                terms.name,
                holdings[party],
                own_options(holdings[party], options),
                always_enforce=False,
                noise_seed=None
                if seed is None
                else int.from_bytes(_derived(seed, f"noise {party}")),
                drawn_key=None if seed is None else _derived(seed, "key"),
            )
            with Connection(homes[party]) as connection:
                state = take_part(connection, submission, ApprovesAll())
                if out is not None:
                    write_outputs(connection, state, out / "parties" / party)
            matched[party] = Workspace(homes[party].path, uid).rows("matched")

        def cancel() -> None:
            with suppress(InputError):
                studies.cancel(terms.name)

        with Aggregator(home) as aggregator:
            members = Members(home)
            homes = {p: join(Path(folder) / "parties" / p, members.invite(p)) for p in holdings}
            errors = _on_threads(be, list(holdings), cancel)
        _raise_first(errors, aggregator.coordinator.last_bug)
        yield Finished(studies.with_uid(uid), matched)


def _derived(seed: int, purpose: str) -> bytes:
    return hashlib.sha256(f"{seed} {purpose}".encode()).digest()


def _on_threads(
    work: Callable[[str], None], parties: list[str], cancel: Callable[[], None]
) -> dict[str, Exception]:
    """When one party stops, the study is cancelled, or the others would wait for ever."""
    errors = {}

    def guarded(party: str) -> None:
        try:
            work(party)
        except Exception as error:
            errors[party] = error
            cancel()

    threads = [threading.Thread(target=guarded, args=(party,), daemon=True) for party in parties]
    for thread in threads:
        thread.start()
    try:
        for thread in threads:
            thread.join()
    except KeyboardInterrupt:
        cancel()
        raise
    return {party: errors[party] for party in parties if party in errors}


def _raise_first(errors: Mapping[str, Exception], server_bug: Exception | None) -> None:
    if server_bug:
        raise server_bug
    for party, error in errors.items():
        if not isinstance(error, PpdmError):
            raise error
        if not isinstance(error, StudyFailed):
            raise type(error)(f"{party}: {error}") from None
    for error in errors.values():
        raise error
