"""A worker's job that goes wrong in the way that its study's name says."""

import os
import signal
import time

from ppdm.server.engine import progression

_real_work = progression.work


def work(study):
    if study.phase == "mining" and study.name != "innocent":
        (study.folder.parent / f"{study.name}.pid").write_text(str(os.getpid()))
        if study.name == "crashing":
            os.kill(os.getpid(), signal.SIGKILL)
        held = [b"x" * 10**8 for _ in range(9 * (study.name == "greedy"))]
        time.sleep(300)
        return held
    return _real_work(study)
