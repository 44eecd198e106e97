"""People to train on and to score, and what a study's models give on the pooled true rows."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pandas as pd

import ppdm
from ppdm.client.serve_config import ServeConfig
from ppdm.client.serving import Service
from ppdm.client.store.workspace import Workspace
from ppdm.common.basics.errors import PpdmError
from ppdm.common.data.frames import table_from_frame
from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.split import split_rows
from ppdm.common.data.table import Table
from ppdm.mining.training import train
from ppdm.server.store.merge import Merge, side_by_side
from tests.support.people import PARTIES, population, split


def study_people(rows=900):
    """A rare outcome that all three parties' columns bear on, and some rare categories."""
    frame, rng = population(rows), np.random.default_rng(1)
    risk = (frame.ward == "west") + 1.0 * (frame.plan == "gold") + (frame.doses.fillna(30) > 22)
    frame["outcome"] = np.where(risk + rng.normal(0, 0.3, rows) > 2.4, "readmitted", "well")
    frame.loc[50:53, "ward"], frame.loc[60:62, "plan"] = "annex", "staff"
    return frame


def new_people(rows, seed):
    """In every 100: one with an unseen ward, two with an unseen plan, rare and missing values."""
    frame, turn = population(rows, seed).drop(columns="outcome"), np.arange(rows) % 100
    frame.loc[turn == 1, "ward"], frame.loc[(turn == 2) | (turn == 3), "plan"] = "moon", "platinum"
    frame.loc[turn == 4, "ward"], frame.loc[turn == 5, "plan"] = "annex", "staff"
    frame.loc[turn == 6, ["ward", "age", "claims"]], frame.loc[turn == 7, "claims"] = None, 1e12
    return frame


def score_together(federation, frame, batch, study="study", absent=0, **how):
    """All parties score at once. Gives each one's predictions, or its error."""
    tables = frame if isinstance(frame, dict) else split(frame, absent)

    def outcome(party):
        client = ppdm.Client(federation.homes[party].path)
        try:
            return client.score(study, tables[party], batch=batch, **{"approve": True} | how)
        except PpdmError as error:
            return error

    with ThreadPoolExecutor(len(tables)) as pool:
        return dict(zip(tables, pool.map(outcome, tables), strict=True))


def refitted_shares(federation, name, frame, study="study"):
    """The model fitted again on the stored releases, and applied to the pooled masked rows."""
    stored = federation.studies.named(study)
    merge = Merge(stored)
    training = split_rows(merge.label(), stored.config.test_share)[0]
    settings = stored.config.replace(classifiers=(name,))
    model = train(
        merge.features(training), merge.label().take(training), settings, noise=merge.noise()
    ).models[name]
    masked = {}
    for party in PARTIES:
        sent = Workspace(federation.homes[party].path, stored.uid).record.release
        masked[party] = sent.disguise.apply(table_from_frame(frame[list(sent.kinds)]))
    shares = model.probabilities(Table(side_by_side(masked), len(frame)), GroupStatistics())
    return shares, merge.label().take(training).counts()


def assert_as_pooled(predictions, frame, folder, names=("cart", "c45")):
    """`folder` has the study's model files, in real units."""
    found = predictions.set_index("id").loc[frame.id]
    for name in names:
        model = ppdm.load_model(folder / f"model-{name}.json")
        assert found[name].tolist() == model.predict(frame).tolist()
        expected = pd.DataFrame(model.predict_proba(frame)).round(6).to_numpy()
        assert (found[[f"{name} P({c})" for c in model.classes_]].to_numpy() == expected).all()


def serve_config(federation, party, table, text="[scoring.study]\nmax_people = 20000\n"):
    folder = federation.folder / "served" / party
    folder.mkdir(parents=True, exist_ok=True)
    table.to_csv(folder / "people.csv", index=False)
    (folder / "serve.toml").write_text(f'source = "people.csv"\n{text}')
    return folder / "serve.toml"


@contextmanager
def served(federation, configs):
    stop = threading.Event()
    for party, config in configs.items():
        service = Service(federation.homes[party].path, ServeConfig.read(config))
        threading.Thread(target=service.run, args=(stop,), daemon=True).start()
    try:
        yield
    finally:
        stop.set()
