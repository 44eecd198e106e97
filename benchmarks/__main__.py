"""Run the named benchmarks, or all that measure speed, each in a process of its own."""

import subprocess
import sys

SPEED = (
    "startup",
    "reading",
    "trees",
    "selection",
    "sanitizers",
    "study",
    "traffic",
    "load",
    "growth",
    "scoring",
    "matching",
)

runs = [
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]) for name in sys.argv[1:] or SPEED
]
sys.exit(any(run.returncode for run in runs))
