"""Run a command: show its progress, and turn each error into a message and an exit status."""

from __future__ import annotations

import atexit
import errno
import gc
import logging
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

import ppdm
from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError, PpdmError, StillWaiting
from ppdm.common.basics.locations import locate, without_password
from ppdm.common.basics.text import printable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.status import Status

_INTERRUPTED = 130
_PIPED_STEP_SECONDS = 5
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            if isinstance(message := vars(error).get("message"), str):
                vars(error)["message"] = _without_passwords(message)
            raise


def _without_passwords(message: str) -> str:
    """An error quotes the argument at fault, which may be a login in the wrong place."""
    for argument in sys.argv[1:]:
        given = re.sub(r"^--[\w-]+=", "", argument)
        if (shown := without_password(given)) != given and not isinstance(locate(given), Path):
            for spelling in (given, repr(given)[1:-1], str(Path(given))):
                message = message.replace(spelling, shown)
    return message


def application(purpose: str) -> typer.Typer:
    app = typer.Typer(
        cls=_Commands,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )

    def show_version(asked: bool) -> None:
        if asked:
            say(f"ppdm {ppdm.__version__}")
            raise typer.Exit

    option = typer.Option(
        "--version", help="Show the version.", callback=show_version, is_eager=True
    )

    def root(version: bool = False) -> None:
        pass

    root.__annotations__["version"] = Annotated[bool, option]
    app.callback(help=purpose)(root)
    return app


def run(app: typer.Typer) -> None:
    # gRPC would print each failed handshake, which ppdm explains better.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    _collect_garbage_seldom()
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    progress.log.setLevel(logging.DEBUG)
    progress.log.addHandler(_display)
    try:
        with _display.paused_after():
            # Or Windows would expand ~, * and $NAME in arguments, which may be column names.
            app(windows_expand_args=False)
    except PpdmError as error:
        tell(
            str(error) if isinstance(error, StillWaiting) else _without_passwords(f"Error: {error}")
        )
        sys.exit(error.exit_status)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except OSError as error:
        tell(_without_passwords(f"Error: {_explain(error)}"))
        sys.exit(InputError.exit_status)
    except MemoryError:
        tell("Error: This machine ran out of memory. Use fewer columns, or a larger machine.")
        sys.exit(InputError.exit_status)
    except Exception as error:
        _report_bug(error)
        sys.exit(1)


def _collect_garbage_seldom() -> None:
    """Only in a command: a program that imports ppdm has its own say."""
    # Imports make a million lasting objects, which Python would search again and again for cycles.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def say(text: str) -> None:
    """A result, on standard output."""
    _display.pause()
    typer.echo(_plain(text))


def tell(text: str) -> None:
    """Anything else, on standard error."""
    _display.pause()
    typer.echo(_plain(text), err=True)


def console() -> Console:
    from rich.console import Console

    _display.pause()
    return Console(markup=False, highlight=False, emoji=False)


def _plain(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def _explain(error: OSError) -> str:
    place = f"{error.filename}: " if error.filename else ""
    cause = error.strerror or (os.strerror(error.errno) if error.errno else "It cannot be used")
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    remedy = "Make room on the disk" if is_full else "Check the path and its permissions"
    return f"{place}{cause}. {remedy}, then run the command again."


def _report_bug(error: Exception) -> None:
    """Without the error's own message, which could quote a cell."""
    import traceback

    if type(error).__module__ == "sqlite3" and type(error).__name__ == "OperationalError":
        tell(
            f"Error: The server's database, state.db, cannot be used ({error}). If the disk is "
            "full, delete or move some other file, and then `ppdm-server purge` finished studies "
            "to make room. Else check the folder's permissions, and run `ppdm-server check`."
        )
        sys.exit(InputError.exit_status)
    if os.environ.get("PPDM_DEBUG"):
        raise error
    frames = traceback.extract_tb(error.__traceback__)
    places = (f"  {'/'.join(Path(f.filename).parts[-2:])}:{f.lineno} {f.name}" for f in frames)
    tell("\n".join([f"Error: This is a bug in ppdm ({type(error).__name__}), at", *places]))
    tell("Please report it. PPDM_DEBUG=1 shows its message too, which may quote your data.")


class _Display(logging.Handler):
    """A spinner on a terminal. Piped, a plain line now and then."""

    def __init__(self) -> None:
        super().__init__()
        self._spinner: Status | None = None
        self._last_line = time.monotonic()
        self._warned: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno >= logging.WARNING:
            if message not in self._warned:  # Simulated parties would each repeat it.
                self._warned.add(message)
                self._line(f"Warning: {message}")
        elif record.levelno >= logging.INFO:
            self._line(message)
        elif sys.stderr.isatty():
            self._spin(message)
        elif time.monotonic() - self._last_line > _PIPED_STEP_SECONDS:
            self._line(message)

    def pause(self) -> None:
        if self._spinner:
            self._spinner.stop()
            self._spinner = None

    @contextmanager
    def paused_after(self) -> Iterator[None]:
        try:
            yield
        finally:
            progress.log.removeHandler(self)
            self.pause()

    def _line(self, message: str) -> None:
        self._last_line = time.monotonic()
        if self._spinner:
            self._spinner.console.print(
                printable(message), markup=False, highlight=False, emoji=False
            )
        else:
            typer.echo(printable(message), err=True)

    def _spin(self, message: str) -> None:
        from rich.console import Console
        from rich.text import Text

        if self._spinner is None:
            self._spinner = Console(stderr=True).status("")
            self._spinner.start()
        self._spinner.update(Text(printable(message)))


_display = _Display()
