"""Save the kinds of study that only release 2 made. Run it with that release's code and tests:

`cd RELEASE_2 && PYTHONPATH=. python -P THIS_FILE`
"""

import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from ppdm.common.model.study_config import StudyConfig
from ppdm.server import operations
from tests.formats.make import anonymous
from tests.support.federation import Federation
from tests.support.people import PARTIES, population, split
from tests.support.scoring import score_together

COUNTS = {"tables": [["hospital.ward", "insurer.plan"]], "odds_ratios": ["insurer.claims"]}
STUDIES = {
    "first": {},
    "applied": {"model_from": "first"},
    "counts": {"classifiers": [], **COUNTS},
    "both": {"classifiers": ["cart"], "max_joint_risk": 1, **COUNTS},
}

with TemporaryDirectory() as name:
    with Federation(Path(name)) as federation:
        federation.start().join()
        for seed, (study, keys) in enumerate(STUDIES.items()):
            people = population(200, seed).drop(columns=["outcome"] * ("model_from" in keys))
            for party, table in split(people).items():
                table.to_csv(federation.file(party, study), index=False)
            terms = {"name": study, "label": "outcome", "parties": PARTIES, **keys}
            operations.open_study(federation.home, StudyConfig.checked(terms, study))
            for report in federation.run(study).values():
                assert isinstance(report, dict), report
        score_together(federation, population(60, 9).drop(columns="outcome"), "may", "first")
    with tarfile.open(Path(__file__).parent / "2" / "more.tar.gz", "w:gz") as archive:
        for folder in ("server", *PARTIES):
            archive.add(Path(name) / folder, folder, filter=anonymous)
        for study in STUDIES:
            for file in ("report.json", "predictions.csv"):
                if (path := federation.out("hospital", study) / file).exists():
                    archive.add(path, f"expected/{study}/{file}", filter=anonymous)
