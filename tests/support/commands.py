"""The installed commands, as real processes."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

BIN = Path(sys.executable).parent


def start(program, *arguments, **how):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([BIN / program, *map(str, arguments)], text=True, **pipes | how)


def finish(process, status=0, typed=None):
    try:
        out, err = process.communicate(typed, timeout=240)
    finally:
        process.kill()
    assert process.returncode == status, f"{out}\n{err}"
    assert "Traceback" not in err
    return subprocess.CompletedProcess(process.args, status, out, err)


def run(program, *arguments, status=0, typed=None, **how):
    stdin = {} if typed is None else {"stdin": subprocess.PIPE}
    return finish(start(program, *arguments, **stdin | how), status, typed)


@contextmanager
def running_server(home):
    server = start("ppdm-server", "run", "--home", home)
    try:
        assert '"listening"' in server.stderr.readline()
        yield server
    finally:
        server.kill()
        server.wait()
