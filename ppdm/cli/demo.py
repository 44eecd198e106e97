"""The demo: scikit-learn's copy of the Wisconsin breast cancer data, split among three parties."""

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
max_joint_risk = 0.09
"""
_OPTIONS = PartyOptions(id=_ID, share_units=True)
# Each party lacks a few of the others' people, as in life.
_ABSENT_AT_EACH = 8


def run_demo(out: Path) -> Results:
    out.mkdir(parents=True, exist_ok=True)
    write_atomically(out / "study.toml", _STUDY.encode())
    config = StudyConfig.checked(read_toml(out / "study.toml"), "study.toml")
    datasets = read_each(_write_files(out, config.parties), _LABEL, _OPTIONS)
    return simulation.run(datasets, config, _OPTIONS, seed=_SEED, baseline=True, out=out)


def _write_files(out: Path, parties: tuple[str, ...]) -> dict[str, Source]:
    data, rng = load_breast_cancer(as_frame=True), np.random.default_rng(_SEED)
    files: dict[str, Source] = {}
    for party, columns in zip(
        parties, np.array_split(data.feature_names, len(parties)), strict=True
    ):
        table = data.data[columns.tolist()].copy()
        table.insert(0, _ID, [f"P{number:04}" for number in range(1, len(table) + 1)])
        if party == parties[0]:
            table[_LABEL] = data.target_names[data.target]
        files[party] = path = out / f"{party}.csv"
        write_csv(table.iloc[rng.permutation(len(table))[_ABSENT_AT_EACH:]], path)
    return files
