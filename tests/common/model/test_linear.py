import numpy as np
import pytest

from ppdm.common.data.frames import categories_from, table_from_frame
from ppdm.common.data.split import unweighted
from ppdm.common.model.linear import softmax
from ppdm.common.model.study_config import MiningSettings
from ppdm.mining.training import train
from tests.support.people import population


def fitted(frame, label, **settings):
    features = table_from_frame(frame.drop(columns=["id", label]))
    settings = MiningSettings(**{"selection": "none", "classifiers": ["logistic"], **settings})
    return train(features, categories_from(frame[label]), settings).models


@pytest.mark.parametrize("label", ["outcome", "ward"])
def test_the_terms_add_up_to_what_scikit_learn_predicts(label):
    model = fitted(population(), label)["logistic"]
    new = population(200, seed=1).drop(columns="id")
    new.loc[:20, "plan"], new.loc[10:30, "age"], new.loc[40:45, "claims"] = "unseen", np.nan, 1e9
    table = table_from_frame(new)
    np.testing.assert_allclose(
        softmax(model.linear.log_odds(table)), model.probabilities(table), atol=1e-5
    )


def test_a_model_of_components_has_no_terms():
    assert fitted(population(), "outcome", selection="pca")["logistic"].linear is None


def test_probabilities_under_balanced_weights_average_to_the_rate_of_the_rare_class():
    frame = population(3000)
    frame["outcome"] = frame.outcome.where(np.arange(3000) % 8 == 0, "well")
    rate, table = (frame.outcome == "readmitted").mean(), table_from_frame(frame)
    models = fitted(frame, "outcome", class_weight="balanced", classifiers=["cart", "logistic"])
    for model in models.values():
        shares = model.probabilities(table)
        assert shares[:, 0].mean() > 3 * rate
        honest = unweighted(shares, (model.tree or model.linear).class_weights)
        assert honest[:, 0].mean() == pytest.approx(rate, rel=0.15)
