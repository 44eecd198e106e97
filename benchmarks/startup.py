"""How long each command's --help takes, beside starting Python alone."""

import statistics
import timeit
from functools import partial

from benchmarks.processes import run


def main() -> None:
    commands = [
        ("python", "-c", "pass"),
        *((name, "--help") for name in ("ppdm", "ppdm-client", "ppdm-server")),
    ]
    for command in commands:
        seconds = statistics.median(timeit.repeat(partial(run, *command), number=1, repeat=9))
        print(f"{' '.join(command)}: {seconds:.2f} s")


if __name__ == "__main__":
    main()
