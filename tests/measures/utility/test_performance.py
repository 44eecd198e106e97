import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from ppdm.common.basics.errors import InputError
from ppdm.measures.utility.performance import evaluate, wilson_interval


def guesses(classes, seed, rows=200):
    """Probabilities with many ties, as a tree gives."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(classes, size=rows).astype(np.int32)
    votes = rng.integers(1, 4, (rows, classes)) + np.eye(classes)[truth]
    return truth, votes / votes.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("classes", [2, 3, 7])
def test_agrees_with_scikit_learn(classes):
    truth, probabilities = guesses(classes, classes)
    predicted = probabilities.argmax(axis=1)
    scores = evaluate(list("abcdefg"[:classes]), truth, probabilities)

    def theirs(average):
        return metrics.precision_recall_fscore_support(truth, predicted, average=average)[:3]

    assert scores.accuracy == pytest.approx(metrics.accuracy_score(truth, predicted))
    assert scores.error_rate == pytest.approx(1 - scores.accuracy)
    assert scores.majority_rate == np.bincount(truth).max() / 200
    assert np.array_equal(scores.confusion, metrics.confusion_matrix(truth, predicted))
    for ours, average in (scores, "macro"), (scores.weighted, "weighted"):
        assert (ours.precision, ours.recall, ours.f1) == pytest.approx(theirs(average))
    per_class = [(one.precision, one.recall, one.f1) for one in scores.per_class.values()]
    assert np.allclose(np.transpose(per_class), theirs(None))
    ranked = probabilities[:, 1] if classes == 2 else probabilities
    assert scores.auc == pytest.approx(metrics.roc_auc_score(truth, ranked, multi_class="ovr"))


@pytest.mark.parametrize("classes", [2, 4])
def test_counts_stand_for_repeated_rows(classes):
    truth, probabilities = guesses(classes, 0, rows=40)
    counts, names = np.random.default_rng(1).integers(5, size=40), list("abcd"[:classes])
    counted = evaluate(names, truth, probabilities, counts)
    repeated = evaluate(names, truth.repeat(counts), probabilities.repeat(counts, axis=0))
    assert counted.auc == pytest.approx(repeated.auc)
    assert counted.replace(auc=None) == repeated.replace(auc=None)


def test_a_class_never_predicted_lowers_the_average_and_an_absent_one_does_not():
    scores = evaluate("abc", np.array([0, 0, 0, 1, -1]), np.tile([0.5, 0.5, 0], (5, 1)))
    assert (scores.rows, scores.accuracy, scores.auc) == (4, 0.75, 0.5)
    assert (scores.precision, scores.recall) == (0.375, 0.5)
    assert (scores.per_class["b"].precision, scores.per_class["b"].recall) == (None, 0)
    assert scores.per_class["c"].f1 is None


def test_one_class_has_no_auc():
    assert evaluate("ab", np.array([1, 1]), np.array([[0.0, 1], [1, 0]])).auc is None


def test_no_rows_is_an_error_with_a_remedy():
    with pytest.raises(InputError, match="test_share"):
        evaluate("ab", np.empty(0, np.int32), np.empty((0, 2)))


@pytest.mark.parametrize(("hits", "trials"), [(0, 1), (7, 10), (50, 50), (850, 1000)])
def test_the_interval_is_wilsons(hits, trials):
    expected = stats.binomtest(hits, trials).proportion_ci(method="wilson")
    assert wilson_interval(hits, trials) == pytest.approx(tuple(expected))
