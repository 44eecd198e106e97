"""ppdm-server. Each command imports what it needs when it runs, so that --help is quick."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ppdm.terminal import running
from ppdm.terminal.flags import AsJson, OutFolder, Settings, Study, argument, flag, switch
from ppdm.terminal.running import say, tell

if TYPE_CHECKING:
    from ppdm.server.store.home import ServerHome

app = running.application("Run the aggregator of a ppdm federation.")

HOME = Path("~/.ppdm/server")
Home = Annotated[
    Path, typer.Option(metavar="DIR", envvar="PPDM_SERVER_HOME", help="The server's folder.")
]
Party = Annotated[str, argument("PARTY", "The party's name.")]
OutFile = Annotated[Path, flag("FILE", "The file to write.", "--out")]
Address = str | None


def main() -> None:
    running.run(app)


def _opened(home: Path) -> "ServerHome":
    from ppdm.server.store.home import ServerHome

    return ServerHome(home.expanduser())


@app.command()
def init(
    host: Annotated[str, flag("NAME", "The name or address that parties will connect to.")],
    port: Annotated[int, typer.Option(metavar="N", min=1, max=65535, help="Their port.")] = 7443,
    enrol_port: Annotated[int | None, flag("N", "The port for joining. Default: PORT+1.")] = None,
    listen: Annotated[
        Address, flag("ADDRESS", "ADDRESS[:PORT] to listen on, if it differs.")
    ] = None,
    enrol_listen: Annotated[Address, flag("ADDRESS", "The same for joining.")] = None,
    metrics_port: Annotated[int | None, flag("N", "Serve metrics on this port.")] = None,
    metrics_listen: Annotated[Address, flag("ADDRESS", "Their address. Default: loopback.")] = None,
    mining_memory_gb: Annotated[float | None, flag("GB", "The most that mining may use.")] = None,
    retention_days: Annotated[float | None, flag("DAYS", "Purge studies after this long.")] = None,
    home: Home = HOME,
) -> None:
    """Make a server folder, with a new certificate authority."""
    from ppdm.server.store.home import SETTINGS, ServerHome
    from ppdm.server.store.settings import ServerSettings

    values = {
        "host": host,
        "port": port,
        "enrol_port": enrol_port or port + 1,
        "listen": listen,
        "enrol_listen": enrol_listen,
        "metrics_port": metrics_port,
        "metrics_listen": metrics_listen,
        "mining_memory_gb": mining_memory_gb,
        "retention_days": retention_days,
    }
    with ServerHome.create(home.expanduser(), ServerSettings.checked(values, "init")) as made:
        say(f"Made {made.path}. Its settings are in {SETTINGS}.")
        say("Next: `ppdm-server run`, then `ppdm-server invite PARTY` for each party.")


@app.command()
def run(home: Home = HOME) -> None:
    """Serve until stopped, logging JSON lines to standard error."""
    from ppdm.server.cli.foreground import serve

    with _opened(home) as opened:
        serve(opened)


@app.command()
def invite(
    party: Party,
    valid_hours: Annotated[
        float, typer.Option(metavar="H", min=0, max=8760, help="Its life.")
    ] = 168,
    home: Home = HOME,
) -> None:
    """Print an invitation that works once. Send it by a channel that you trust."""
    from datetime import timedelta

    from ppdm.server.membership.members import Members

    with _opened(home) as opened:
        say(Members(opened).invite(party, timedelta(hours=valid_hours)).encode())


@app.command("open")
def open_study(
    file: Annotated[Path, argument("STUDY.toml", "The study file.")],
    amend: Annotated[bool, switch("--amend", "Change its deadline or matching.")] = False,
    home: Home = HOME,
) -> None:
    """Open a study for its parties to submit to."""
    from ppdm.common.basics.files import read_toml
    from ppdm.common.model.study_config import StudyConfig
    from ppdm.server.engine import operations
    from ppdm.server.store.studies import Studies

    config = StudyConfig.from_file(read_toml(file), str(file))
    with _opened(home) as opened:
        study = Studies(opened).amend(config) if amend else operations.open_study(opened, config)
        summary = operations.status_of(opened, study).summary
    say(f"{'Amended' if amend else 'Opened'} {config.name}. {summary}")
    if not amend and config.unbounded_notice:
        say(config.unbounded_notice)


@app.command()
def status(
    study: Annotated[str | None, argument("[STUDY]", "One study. Default: all.")] = None,
    as_json: AsJson = False,
    home: Home = HOME,
) -> None:
    """Show where each study stands, and whom it waits for."""
    from ppdm.server.engine.operations import status_of
    from ppdm.server.store.studies import NO_BATCH, RUNNING, Studies
    from ppdm.terminal.status import show_status

    with _opened(home) as opened:
        listed = f"{NO_BATCH} OR {RUNNING}"
        studies = Studies(opened).where(listed) if study is None else [Studies(opened).named(study)]
        statuses = [status_of(opened, each) for each in studies]
    show_status(statuses, as_json=as_json, only_one=study is not None)


@app.command()
def report(study: Study, out: OutFolder, home: Home = HOME) -> None:
    """Write a finished study's report, as the operator may see it."""
    from ppdm.report.folder import write_results
    from ppdm.report.folder_owner import refuse_other_study
    from ppdm.server.engine.operations import results_of
    from ppdm.terminal.summary import show_results

    with _opened(home) as opened:
        results = results_of(opened, study).view_for(None)
    refuse_other_study(out, study)
    write_results(out, results)
    show_results(results, running.console())
    say(f"\nThe report is in {out / 'report.html'}.")


@app.command()
def publish(
    study: Study,
    out: OutFile,
    method: Annotated[
        str, flag("NAME", "The sanitizer. Default: mondrian, with k of 5 or more.")
    ] = "mondrian",
    settings: Settings = None,
    ranges: Annotated[bool, switch("--ranges", "Write ranges and sets, not centres.")] = False,
    home: Home = HOME,
) -> None:
    """Sanitize the merged table again and write it. Every party must have consented."""
    from ppdm.common.model.options import Protection
    from ppdm.server.publishing.once import publish_once
    from ppdm.server.publishing.table import sheet_path
    from ppdm.terminal.flags import parse_settings

    protection = Protection(method=method, settings=parse_settings(settings or ()))
    with _opened(home) as opened:
        sheet = publish_once(opened, study, protection, out, ranges=ranges)
    say(sheet.model_dump_json(indent=2))
    tell(f"Wrote {out}, and this sheet as {sheet_path(out)}.")


@app.command()
def parties(as_json: AsJson = False, home: Home = HOME) -> None:
    """List the invited, enrolled and revoked parties."""
    from ppdm.server.membership.members import Members

    with _opened(home) as opened:
        members = Members(opened).all()
    if as_json:
        say(
            json.dumps(
                {"parties": [member.model_dump(mode="json") for member in members]}, indent=2
            )
        )
        return
    for member in members:
        until = f" until {member.valid_until:%Y-%m-%d}" * (
            member.standing in ("invited", "enrolled")
        )
        say(f"{member.party}: {member.standing}{until}")
    if not members:
        say("There are no parties yet. Invite one with `ppdm-server invite PARTY`.")


@app.command()
def events(
    study: Annotated[str | None, argument("[STUDY]", "One study. Default: all events.")] = None,
    home: Home = HOME,
) -> None:
    """Print the event trail, one JSON object a line."""
    from ppdm.server.store.studies import Studies

    with _opened(home) as opened:
        name = study and Studies(opened).named(study).name
        for event in opened.database.events(name):
            say(json.dumps(event))


@app.command()
def revoke(party: Party, home: Home = HOME) -> None:
    """Shut a party out at once. A new invitation lets it back in."""
    from ppdm.server.membership.members import Members

    with _opened(home) as opened:
        Members(opened).revoke(party)
    say(f"Revoked {party}.")


@app.command()
def cancel(study: Study, home: Home = HOME) -> None:
    """End a running study for all, and delete what it was sent."""
    from ppdm.server.store.studies import Studies

    with _opened(home) as opened:
        Studies(opened).cancel(study)
    say(f"Cancelled {study}.")


@app.command()
def purge(study: Study, home: Home = HOME) -> None:
    """Delete an ended study's releases and predictions. Its report stays."""
    from ppdm.server.store.studies import Studies

    with _opened(home) as opened:
        for each in (study, *Studies(opened).ended_batches(study)):
            Studies(opened).purge(each)
    say(f"Purged {study}.")


@app.command()
def check(home: Home = HOME) -> None:
    """Verify the folder, and name what is damaged. It changes nothing, and can run at any time."""
    from ppdm.common.basics.errors import InputError
    from ppdm.server.engine.repair import faults_in

    with _opened(home) as opened:
        found = list(faults_in(opened))
    if found:
        raise InputError("\n".join([f"{home} is damaged.", *found]))
    say("ok  The settings, the keys, the database and the studies' files are sound.")


@app.command()
def backup(out: OutFile, home: Home = HOME) -> None:
    """Write the whole folder to one file, also while the server runs."""
    from ppdm.server.backup import back_up

    with _opened(home) as opened:
        back_up(opened, out)
    say(f"Wrote {out}. It holds the CA's key and the releases, so guard it as you do the server.")


@app.command()
def restore(file: Annotated[Path, argument("FILE", "A backup.")], home: Home = HOME) -> None:
    """Make a server folder from a backup."""
    from ppdm.server import backup
    from ppdm.server.store.studies import RUNNING, Studies

    backup.restore(file, home.expanduser())
    with _opened(home) as opened:
        for study in Studies(opened).where(RUNNING):
            if study.config.deadline:
                say(
                    f"{study.name} is due on {study.config.deadline:%Y-%m-%d %H:%M} UTC. If that "
                    "is too soon, move it with `open --amend` before you start the server."
                )
    say(f"Restored {home}. Check `ppdm-server parties` for any that were revoked since.")
