"""Save what this version stores: `python -m tests.formats.make N`, once for each new format.

The keys in the archive were made for it alone, and its people are made up.
"""

import shutil
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.federation import Federation
from tests.support.people import PARTIES, population, split

JOINT = {"max_joint_risk": 0.2, "classifiers": ("scorecard", "cart", "c45")}
PRIVATE = {"classifiers": ("scorecard",), "odds_ratios": ("hospital.age", "insurer.claims")}
UNDER_WAY = {"tabulating": PRIVATE, "releasing": JOINT, "auditing": {}}
"""Each study is named for the phase that it is left in."""


def anonymous(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def make(target):
    target.mkdir()
    with TemporaryDirectory() as name:
        with Federation(Path(name)) as federation:
            people = population(150)
            people.loc[people.index % 10 == 0, "outcome"] = None
            federation.start().join().open("finished", split(people), **JOINT)
            federation.run("finished", share_units=True, allow_publish=True)
            federation.open("private", split(population(600, 9)), **PRIVATE)
            federation.run("private")
            for seed, (phase, kind) in enumerate(UNDER_WAY.items(), 1):
                federation.open(phase, split(population(150, seed)), **kind)
                federation.advance_to(phase, phase)
                federation.step("insurer", study=phase)
        for file in ("report.json", "model-cart.json", "predictions.csv"):
            shutil.copy(federation.out("hospital", "finished") / file, target)
        shutil.copytree(federation.out("hospital", "private"), Path(name) / "expected")
        with tarfile.open(target / "folders.tar.gz", "w:gz") as archive:
            for folder in ("server", "expected", *PARTIES):
                archive.add(Path(name) / folder, folder, filter=anonymous)


if __name__ == "__main__":
    make(Path(__file__).with_name(sys.argv[1]))
