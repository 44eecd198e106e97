import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA, KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import scale

from ppdm.common.data.frames import table_from_frame
from ppdm.common.data.group_statistics import GroupStatistics
from ppdm.common.data.table import Numbers
from ppdm.mining.examples import Examples
from ppdm.mining.selection.registry import selector_named
from tests.mining.samples import coded, held_out_accuracies, people


@pytest.mark.parametrize(
    ("name", "peer", "tolerance"),
    [
        ("pca", PCA(0.95), 1e-4),
        ("kpca", KernelPCA(13, kernel="rbf", eigen_solver="dense"), 1e-4),
        ("lda", LinearDiscriminantAnalysis(), 0.1),  # Ours has a ridge.
    ],
)
def test_components_are_scikit_learns_up_to_sign(name, peer, tolerance):
    values, classes = load_wine(return_X_y=True)
    table = table_from_frame(values)
    selection = selector_named(name).select(Examples(table, coded(classes)), "auto")
    ours = np.array(
        [column.values for column in selection.apply(table, GroupStatistics())[0].values()]
    ).T
    theirs = peer.fit_transform(scale(values), classes)
    assert ours.shape == theirs.shape
    assert (
        np.abs(ours * np.sign((ours * theirs).sum(axis=0)) - theirs).max()
        < tolerance * np.abs(theirs).max()
    )


def test_lda_keeps_a_column_that_parts_the_classes_perfectly():
    features, label = people(junk=5)
    features = features.updated({"size": Numbers(label.codes * 1.0)})
    assert held_out_accuracies(features, label, selection="lda", classifiers=["knn"])["knn"] == 1
