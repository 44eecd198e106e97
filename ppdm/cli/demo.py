"""The demo: scikit-learn's copy of the Wisconsin breast cancer data, dealt to three parties."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer

from ppdm.api import simulation
from ppdm.api.vertical_split import Source, read_each
from ppdm.common.basics.files import read_toml, write_atomically
from ppdm.common.data.frames import write_csv
from ppdm.common.model.options import PartyOptions
from ppdm.common.model.results import Results
from ppdm.common.model.study_config import StudyConfig

_SEED = 1
_ID, _LABEL = "patient_id", "diagnosis"
_STUDY = f"""\
name = "demo"
label = "{_LABEL}"
parties = ["hospital", "insurer", "pharmacy"]
event = "malignant"
"""
_MEASURES = {
    "hospital": ("texture",),
    "insurer": ("radius", "perimeter", "area"),
    "pharmacy": ("smoothness", "compactness", "concav", "symmetry", "fractal"),
}
ABOUT = """\
The demo's data is real: 569 breast biopsies, each with 30 measurements of its cell nuclei \
(Wolberg, Street and Mangasarian, University of Wisconsin; from the UCI repository). \
The parties are made up. The columns were dealt by what they measure: the hospital has texture \
and the diagnosis, the insurer has size, and the pharmacy has shape. Texture says least, so the \
hospital has much to gain. A hospital that held size or shape would gain little.
"""
_OPTIONS = PartyOptions(id=_ID, share_units=True)
# Each party lacks a few of the others' people, as in life.
_ABSENT_AT_EACH = 8


def run_demo(out: Path, seed: int = _SEED) -> Results:
    out.mkdir(parents=True, exist_ok=True)
    write_atomically(out / "study.toml", _STUDY.encode())
    write_atomically(out / "about.txt", ABOUT.encode())
    config = StudyConfig.checked(read_toml(out / "study.toml"), "study.toml")
    datasets = read_each(_write_files(out, seed), _LABEL, _OPTIONS)
    return simulation.run(datasets, config, _OPTIONS, seed=seed, baseline=True, out=out)


def _write_files(out: Path, seed: int) -> dict[str, Source]:
    data, rng = load_breast_cancer(as_frame=True), np.random.default_rng(seed)
    files: dict[str, Source] = {}
    for party, measures in _MEASURES.items():
        table = data.data.filter(regex="|".join(measures)).copy()
        table.insert(0, _ID, [f"P{number:04}" for number in range(1, len(table) + 1)])
        if party == "hospital":
            table[_LABEL] = data.target_names[data.target]
        files[party] = path = out / f"{party}.csv"
        write_csv(table.iloc[rng.permutation(len(table))[_ABSENT_AT_EACH:]], path)
    return files
