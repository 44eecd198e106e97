"""The trees as scikit-learn classifiers, for tables with text, categories and missing values.

Text, boolean and categorical columns are categories; give codes such as 1, 2, 3 the `category`
dtype. A sample weight of 3 counts as three rows, except toward CART's or ID3's `min_samples_leaf`.
Nothing is random: among equal splits the first column wins, and then the lowest threshold. Splits
are exact at every size, for up to 2,048 classes and 67 million rows.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ppdm.common.data.table import Floats, Table
from ppdm.common.model.rules import rules_of
from ppdm.mining.trees import boosting, cost_complexity, pessimistic
from ppdm.mining.trees.entries import TrainingRows
from ppdm.mining.trees.export import describe_columns, export
from ppdm.mining.trees.fitted import GrownTree
from ppdm.mining.trees.grower import grow
from ppdm.mining.trees.growth import C45, CART, ID3, IMPROVED_ID3, Growth, entropy, gini
from ppdm.mining.trees.inputs import flag, new_rows, real_number, training_sample, whole_number
from ppdm.mining.trees.thresholds import lower_to_cells
from ppdm.mining.trees.training_columns import schema_of

ClassWeight: TypeAlias = dict[Any, float] | Literal["balanced"] | None


class _TableClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    max_depth: int | None
    min_samples_leaf: float

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the classes y from an array or a DataFrame. Text and booleans are categories."""
        sample, classes = training_sample(self, X, y, sample_weight)
        self._columns = describe_columns(sample)
        self._learn(sample)
        self._schema, self.classes_ = schema_of(sample.features), classes
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each of `classes_`. A DataFrame's columns match by name."""
        check_is_fitted(self, "classes_")
        return self._probabilities(new_rows(self, X, self._schema))

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's most probable class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    @abstractmethod
    def _learn(self, sample: TrainingRows) -> None: ...

    @abstractmethod
    def _probabilities(self, features: Table) -> Floats: ...

    def _growth(self, algorithm: int, sample: TrainingRows, weight_share: float = 0.0) -> Growth:
        least = self.min_samples_leaf
        if isinstance(least, float) and 0 < least < 1:
            least = math.ceil(least * sample.rows)
        share = real_number("min_weight_fraction_leaf", weight_share, 0, 0.5)
        min_weight = share * float(sample.class_totals().sum())
        growth = Growth(algorithm, whole_number("min_samples_leaf", least), min_weight)
        if self.max_depth is None:
            return growth
        return growth._replace(max_depth=whole_number("max_depth", self.max_depth))

    def _rules(self, tree: GrownTree) -> list[str]:
        document = export(tree, type(self).__name__, self._columns, [*map(str, self.classes_)])
        return [str(rule) for rule in rules_of(document, all_listed=True)]


class _TreeClassifier(_TableClassifier):
    _uses_entropy: ClassVar[bool] = True
    _tree: GrownTree

    def get_n_leaves(self) -> int:
        """The number of leaves, which is the number of rules."""
        check_is_fitted(self, "classes_")
        return int(self._tree.is_leaf.sum())

    def get_depth(self) -> int:
        """The most splits on the way to a leaf."""
        check_is_fitted(self, "classes_")
        return len(self._tree.generations()) - 1

    def rules(self) -> list[str]:
        """One line for each leaf: its conditions, its class, its rows and the class's share."""
        check_is_fitted(self, "classes_")
        return self._rules(self._tree)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the impurity that the tree removes."""
        check_is_fitted(self, "classes_")
        tree, gains = self._tree, np.zeros(self.n_features_in_)
        impurities = (entropy if self._uses_entropy else gini)(tree.counts)
        if len(internal := np.flatnonzero(~tree.is_leaf)):
            removed = impurities[internal] - tree.over_children(internal, impurities)
            np.add.at(gains, tree.nodes["column"][internal], np.maximum(removed, 0))
        return gains / (gains.sum() or 1)

    def _probabilities(self, features: Table) -> Floats:
        return self._tree.probabilities(features)


@dataclass(kw_only=True, eq=False, repr=False)
class C45Classifier(_TreeClassifier):
    """Quinlan's C4.5, release 8. The defaults give the trees of Weka's J48.

    A missing value or an unseen category goes down every branch, with a share of the row's weight.
    Leaf counts include empty branches, whose rules end in "(nobody)". It departs from J48 thus:

    - J48 takes numbers within 0.00001 as equal. Here a column's scale does not matter.
    - A column of over 256 categories gets no empty branches. An absent category counts as missing.
    - An -M above 25 holds for both sides of a threshold, where J48 can fall back to 25.

    Parameters
    ----------
    confidence : float, above 0 and up to 0.5
        J48's -C. A lower one prunes more.
    min_samples_leaf : int, or a share of the rows
        J48's -M: at least two branches of every split weigh this much.
    prune : bool
        False is J48's -U.
    subtree_raising : bool
        Whether pruning may put a node's largest branch in its place. False is J48's -S.
    max_depth : int or None
    class_weight : dict, "balanced" or None
    """

    confidence: float = 0.25
    min_samples_leaf: float = 2
    prune: bool = True
    subtree_raising: bool = True
    max_depth: int | None = None
    class_weight: ClassWeight = None

    def _learn(self, sample: TrainingRows) -> None:
        confidence = real_number("confidence", self.confidence, 1e-15, 0.5)
        prune, raising = flag("prune", self.prune), flag("subtree_raising", self.subtree_raising)
        growth = self._growth(C45, sample)
        growth = growth._replace(min_rows=1, min_weight=float(growth.min_rows), shares_missing=True)
        tree = pessimistic.collapse(grow(sample, growth))
        lower_to_cells(tree, sample)
        if prune:
            tree = pessimistic.prune(tree, sample, confidence, raising=raising)
        if sample.row_weights is None and sample.has_missing.any():
            # A shared row counts by its share, or the rules' people would outnumber the table's.
            weights = np.where(sample.class_weights > 0, sample.class_weights, 1)
            tree.nodes["rows"] = np.rint((tree.counts / weights).sum(axis=1))
        self._columns = [column.replace(has_gaps=False) for column in self._columns]
        self._tree = tree


@dataclass(kw_only=True, eq=False, repr=False)
class CARTClassifier(_TreeClassifier):
    """CART by Gini impurity, with subsets of categories and a learned branch for missing values.

    With two classes the best subset is exact. With more it is for up to 10 categories, and beyond
    that one order for each class is tried. An unseen category takes the larger branch.

    Parameters
    ----------
    max_depth : int or None
    min_samples_leaf : int, or a share of the rows
    min_weight_fraction_leaf : float, from 0 to 0.5
    ccp_alpha : float
        The cost of a leaf in cost-complexity pruning, on scikit-learn's scale. 0 does not prune.
    class_weight : dict, "balanced" or None
    """

    _uses_entropy = False

    max_depth: int | None = None
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    ccp_alpha: float = 0.0
    class_weight: ClassWeight = None

    def _learn(self, sample: TrainingRows) -> None:
        alpha = real_number("ccp_alpha", self.ccp_alpha, 0)
        tree = grow(sample, self._growth(CART, sample, self.min_weight_fraction_leaf))
        self._tree = cost_complexity.prune(tree, alpha * tree.counts[0].sum()) if alpha else tree


@dataclass(kw_only=True, eq=False, repr=False)
class BoostedID3Classifier(_TableClassifier):
    """Ilavarasi and Sathiyabhama's improved ID3 under AdaBoost.

    Parameters
    ----------
    n_estimators : int
        The most trees. Boosting stops at one that is perfect, or no better than chance.
    max_depth : int or None
    min_samples_leaf : int, or a share of the rows
    min_weight_fraction_leaf : float, from 0 to 0.5
    improved : bool
        False boosts plain ID3, which is the paper's comparison.
    class_weight : dict, "balanced" or None

    Attributes
    ----------
    estimator_weights_ : the weight of each tree's vote
    """

    n_estimators: int = boosting.ROUNDS
    max_depth: int | None = boosting.MAX_DEPTH
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    improved: bool = True
    class_weight: ClassWeight = None

    def get_n_leaves(self) -> int:
        """The number of leaves in all the trees, which is the number of rules."""
        check_is_fitted(self, "classes_")
        return sum(int(tree.is_leaf.sum()) for tree in self._committee.trees)

    def rules(self) -> list[str]:
        """Every tree's rules, each led by the tree's number and the weight of its vote."""
        check_is_fitted(self, "classes_")
        members = zip(self._committee.trees, self._committee.says, strict=True)
        return [
            f"Tree {number}, vote {say:.3g}: {rule}"
            for number, (tree, say) in enumerate(members, 1)
            for rule in self._rules(tree)
        ]

    def _learn(self, sample: TrainingRows) -> None:
        algorithm = IMPROVED_ID3 if flag("improved", self.improved) else ID3
        growth = self._growth(algorithm, sample, self.min_weight_fraction_leaf)
        rounds = whole_number("n_estimators", self.n_estimators)
        self._committee = boosting.boost(sample, growth, rounds)
        self.estimator_weights_ = np.array(self._committee.says)

    def _probabilities(self, features: Table) -> Floats:
        return self._committee.probabilities(features)
