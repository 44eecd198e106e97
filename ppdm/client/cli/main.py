"""ppdm-client. Each command imports what it needs when it runs, so that --help is quick."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ppdm.common.basics.errors import StudyFailed
from ppdm.terminal import running
from ppdm.terminal.flags import (
    AsJson,
    LimitFlags,
    OutFolder,
    PartyFlags,
    ReaderFlags,
    Study,
    argument,
    flag,
    switch,
    table_argument,
    with_groups,
)
from ppdm.terminal.running import say

if TYPE_CHECKING:
    from ppdm.client.transport.connection import Connection
    from ppdm.common.v1.federation_pb2 import StudyState

app = running.application("Take part in ppdm studies, with your table sanitized before it leaves.")

HOME = Path("~/.ppdm/client")
Home = Annotated[
    Path, typer.Option(metavar="DIR", envvar="PPDM_CLIENT_HOME", help="The party's folder.")
]
File = Annotated[Any, table_argument("FILE", "Your table: a file, or a database's URL.")]


def main() -> None:
    running.run(app)


def _connected(home: Path, *, tidies: bool = True) -> "Connection":
    from ppdm.client.governance.housekeeping import tidy_up
    from ppdm.client.store.home import ClientHome
    from ppdm.client.transport.connection import Connection

    connection = Connection(ClientHome(home.expanduser()))
    if tidies:
        tidy_up(connection)
    connection.renew_if_due()
    return connection


def _write_report(connection: "Connection", state: "StudyState", out: Path) -> None:
    from ppdm.client.results.outputs import write_outputs
    from ppdm.terminal.summary import show_results

    results = write_outputs(connection, state, out)
    show_results(results, running.console(), reader=connection.home.party)
    say(f"\nThe report is in {out / 'report.html'}.")


@app.command()
def join(
    invitation: Annotated[str, argument("INVITATION", "From the operator, or - to read it.")],
    proxy: Annotated[str | None, flag("URL", "An HTTP CONNECT proxy, for every call.")] = None,
    home: Home = HOME,
) -> None:
    """Make a private key, and enrol with the aggregator."""
    from ppdm.client.transport import joining
    from ppdm.common.protocol.invitation import Invitation

    text = invitation
    if invitation == "-":  # PowerShell writes UTF-16, whose extra bytes are zeros and a mark.
        text = sys.stdin.buffer.read(2**16).replace(b"\0", b"").decode("ascii", errors="ignore")
    joined = joining.join(home.expanduser(), Invitation.decode(text), proxy)
    say(f"Joined {joined.membership.destination.host} as {joined.party}. Keep {joined.path} safe.")


@app.command()
@with_groups
def preview(
    file: File,
    out: OutFolder,
    *,
    label: Annotated[str | None, flag("COL", "The label column, if you hold it.")] = None,
    party: PartyFlags,
    reader: ReaderFlags,
    home: Home = HOME,
) -> None:
    """See what would leave, and its risk. Nothing is sent, and no server is needed."""
    from ppdm.client.results.previewing import preview_file
    from ppdm.terminal.summary import show_preview

    shown = preview_file(file, party.options(reader), label, out, home.expanduser())
    show_preview(shown, running.console())
    say(f"\nNothing was sent. The preview is in {out / 'report.html'}.")


@app.command()
@with_groups
def submit(
    study: Study,
    file: File,
    out: OutFolder,
    *,
    yes: Annotated[bool, switch("--yes", "Approve what leaves without being asked.")] = False,
    no_wait: Annotated[bool, switch("--no-wait", "Do what can be done now, and exit.")] = False,
    allow_repeat_release: Annotated[
        bool, switch("--allow-repeat-release", "Release what another study was already sent.")
    ] = False,
    party: PartyFlags,
    limits: LimitFlags,
    reader: ReaderFlags,
    home: Home = HOME,
) -> None:
    """Go through a whole study and write its report. Run it again to resume."""
    from ppdm.client.cli.prompts import TerminalApprover
    from ppdm.client.governance.output_folders import check_folder
    from ppdm.client.governance.record_page import file_record
    from ppdm.client.study import take_part
    from ppdm.client.submission import Submission

    options = party.options(reader, limits)
    submission = Submission(study, file, options, not no_wait, allow_repeat_release)
    check_folder(home.expanduser(), study, out)
    with _connected(home, tidies=False) as connection:
        try:
            state = take_part(connection, submission, TerminalApprover(assume_yes=yes))
        except StudyFailed:
            file_record(connection.home, connection.study(study), None, out)
            raise
        say("")
        _write_report(connection, state, out)


@app.command()
@with_groups
def score(
    study: Study,
    file: File,
    batch: Annotated[str, flag("NAME", "Names this scoring. Every party gives the same.")],
    out: OutFolder,
    *,
    id: Annotated[str | None, flag("COL", "The column of people's IDs.", "--id")] = None,
    by: Annotated[
        str | None, flag("COL", "Validate in each subgroup of this column.", "--by")
    ] = None,
    yes: Annotated[bool, switch("--yes", "Approve what leaves without being asked.")] = False,
    no_wait: Annotated[bool, switch("--no-wait", "Do what can be done now, and exit.")] = False,
    reader: ReaderFlags,
    home: Home = HOME,
) -> None:
    """Apply a finished study's models to true values. No row leaves. Run it again to resume."""
    from ppdm.client.cli.scoring_prompts import TerminalScoringApprover
    from ppdm.client.governance.output_folders import check_folder
    from ppdm.client.scoring.batch import score_batch
    from ppdm.client.submission import Submission

    submission = Submission(study, file, PartyFlags(id=id).options(reader), not no_wait)
    check_folder(home.expanduser(), study, out)
    with _connected(home) as connection:
        approver = TerminalScoringApprover(assume_yes=yes)
        say("\n".join(["", *score_batch(connection, submission, batch, approver, out, by).lines]))


@app.command()
def serve(
    config: Annotated[Path, flag("FILE.toml", "Its source, options and consents.", "--config")],
    home: Home = HOME,
) -> None:
    """Run unattended, and answer the studies and scoring that the config agrees to."""
    import signal
    import threading
    from contextlib import suppress

    from ppdm.client.serve_config import ServeConfig
    from ppdm.client.serving import Service

    service = Service(home.expanduser(), ServeConfig.read(config))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        service.run(threading.Event())


@app.command()
def status(
    study: Annotated[str | None, argument("[STUDY]", "One study. Default: all of yours.")] = None,
    as_json: AsJson = False,
    home: Home = HOME,
) -> None:
    """Show where your studies stand, and whom they wait for."""
    from ppdm.common.protocol.status import StudyStatus
    from ppdm.terminal.status import show_status

    with _connected(home) as connection:
        states = connection.studies() if study is None else [connection.study(study)]
    show_status(list(map(StudyStatus.of, states)), as_json=as_json, only_one=study is not None)


@app.command()
def report(study: Study, out: OutFolder, home: Home = HOME) -> None:
    """Write a finished study's report again."""
    with _connected(home) as connection:
        _write_report(connection, connection.study(study), out)


@app.command("allow-publish")
def allow_publish(
    study: Study,
    withdraw: Annotated[bool, switch("--withdraw", "Take the consent back.")] = False,
    home: Home = HOME,
) -> None:
    """Consent to the operator publishing the study's merged table, sanitized again."""
    from ppdm.client.governance.consent import allow_publishing, withdraw_consent
    from ppdm.client.governance.record_page import refresh_records
    from ppdm.client.store.workspace import Workspace

    with _connected(home) as connection:
        decide = withdraw_consent if withdraw else allow_publishing
        state = decide(connection, connection.study(study))
        refresh_records(Workspace(connection.home.path, state.uid))
    say(f"You {'no longer consent' if withdraw else 'have consented'} to publishing {study}.")
    if withdraw and state.published:
        say("It has been published already, which this cannot undo.")


@app.command()
def trust(
    party: Annotated[str, argument("PARTY", "The party whose key has changed.")], home: Home = HOME
) -> None:
    """Accept another party's new key. Compare its fingerprint with that party first."""
    from ppdm.client.governance import trust as keys

    with _connected(home) as connection:
        fingerprint = keys.trust(connection.home, party, connection.studies())
    say(f"You now trust the key of {party} whose fingerprint is {fingerprint}.")


@app.command()
def log(
    as_json: AsJson = False,
    start_again: Annotated[
        bool, switch("--start-again", "Replace a lost or broken log. Each study counts in full.")
    ] = False,
    home: Home = HOME,
) -> None:
    """Show all that has left this party, and check the log's hash chain."""
    from ppdm.client.cli.log_view import show_log
    from ppdm.client.governance.housekeeping import tidy_folder
    from ppdm.client.governance.log import Ledger
    from ppdm.client.governance.spending import restart_log
    from ppdm.client.store.home import ClientHome

    folder = home.expanduser()
    if not (folder / "people").is_dir():  # `ppdm anonymize` keeps a log without joining.
        ClientHome(folder)
    if start_again:
        restart_log(folder)
    tidy_folder(folder)
    show_log(Ledger(folder), as_json=as_json)


@app.command()
def budget(as_json: AsJson = False, home: Home = HOME) -> None:
    """Show each study's cost in epsilon, and the most that anyone has spent."""
    from ppdm.client.cli.budget_view import show_budget
    from ppdm.client.store.home import ClientHome

    show_budget(ClientHome(home.expanduser()).path, as_json=as_json)


@app.command()
def erase(
    ids_file: Annotated[Path, argument("IDS_FILE", "One ID to a line.")],
    yes: Annotated[bool, switch("--yes", "Erase without being asked.")] = False,
    home: Home = HOME,
) -> None:
    """Erase people here and at the aggregator, and keep them out of later studies."""
    from ppdm.client.cli import erase_command
    from ppdm.client.cli.prompts import TerminalApprover
    from ppdm.client.store.home import ClientHome

    ask, folder = TerminalApprover(assume_yes=yes).ask, ClientHome(home.expanduser())
    erase_command.erase(folder, ids_file, lambda question: ask(question, "nobody was erased"))


@app.command()
def policy(as_json: AsJson = False, home: Home = HOME) -> None:
    """Show the site policy's limits, and the file that sets each."""
    from ppdm.client.cli.policy_view import show_policy

    show_policy(home.expanduser(), as_json=as_json)


@app.command()
def doctor(home: Home = HOME) -> None:
    """Check the certificate and the way to the aggregator, and say what is wrong."""
    from ppdm.client.governance.trust import fingerprint, own_key
    from ppdm.client.store.home import ClientHome
    from ppdm.client.transport.connection import Connection
    from ppdm.client.transport.diagnosis import check_route
    from ppdm.common.basics import progress
    from ppdm.common.protocol.certificates import is_not_yet_valid

    folder = ClientHome(home.expanduser())
    with Connection(folder) as connection:
        if is_not_yet_valid(folder.certificate):
            progress.warn("This machine's clock is behind the server's, by a day or more.")
        expiry = folder.certificate.not_valid_after_utc
        say(f"ok  The certificate of {folder.party} holds until {expiry:%Y-%m-%d}.")
        say(f"ok  Its key's fingerprint is {fingerprint(own_key(folder))}.")
        check_route(connection.route)
        say(f"ok  {connection.route.address} answers, and proves that it is the aggregator.")
        connection.studies()
        say("ok  The aggregator accepts this party.")


@app.command()
def renew(home: Home = HOME) -> None:
    """Get a fresh certificate for the same key. Other commands do so when it is due."""
    with _connected(home) as connection:
        connection.renew()
        say(f"Renewed until {connection.home.certificate.not_valid_after_utc:%Y-%m-%d}.")
