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

JOINT = {"max_joint_risk": 0.2}
UNDER_WAY = {"screening": JOINT, "calibrating": JOINT, "releasing": JOINT, "auditing": {}}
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
            for seed, (phase, kind) in enumerate(UNDER_WAY.items(), 1):
                federation.open(phase, split(population(150, seed)), **kind)
                federation.advance_to(phase, phase)
                if phase != "calibrating":  # Masked scores are megabytes that do not compress.
                    federation.step("insurer", study=phase)
        for file in ("report.json", "model-cart.json", "predictions.csv"):
            shutil.copy(federation.out("hospital", "finished") / file, target)
        with tarfile.open(target / "folders.tar.gz", "w:gz") as archive:
            for folder in ("server", *PARTIES):
                archive.add(Path(name) / folder, folder, filter=anonymous)


if __name__ == "__main__":
    make(Path(__file__).with_name(sys.argv[1]))
