"""A party's own part of a study's models: checked, and made ready for its true values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ppdm.client.store.workspace import Workspace
from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.basics.names import qualified
from ppdm.common.data.disguise import Disguise
from ppdm.common.data.table import Table
from ppdm.common.model.units import in_real_units
from ppdm.common.protocol.scoring import ScoringPlan

_UNSEEN = "\0unseen"


def check_plan(plan: ScoringPlan, party: str, trained: Workspace) -> None:
    """Refuse models that the study which this party agreed to could not have given."""
    record, refusal = trained.record, "The server's models do not fit the study"
    config, sent = record.config, record.release
    assert sent is not None
    if not set(plan.models) <= set(config.classifiers):
        raise PrivacyRefusal(f"{refusal}: it did not train them.")
    for column, kind in plan.columns_of(party).items():
        if column not in sent.kinds or (sent.kinds[column] == "category") != (kind == "category"):
            raise PrivacyRefusal(f"{refusal}: they use a column that this party did not release.")
    features = [feature for tree in plan.trees.values() for feature in tree.features]
    # A split that is nobody's would leave a 0 at several leaves, and their number would show.
    if any(feature.party not in config.parties for feature in features):
        raise PrivacyRefusal(f"{refusal}: a rule tests a column that no party holds.")
    terms = [term for model in plan.linear.values() for term in model.terms]
    if any(f.party == party and f.units != "released" for f in features) or any(
        term.party != party for term in terms
    ):
        raise PrivacyRefusal(f"{refusal}: they are another party's view of it.")
    if max(plan.leaves, default=0) > max(record.table.rows // config.leaf_size(0), 1):
        raise PrivacyRefusal(f"{refusal}: a tree has more rules than its people could fill.")


def needed_columns(plan: ScoringPlan, party: str, disguise: Disguise) -> list[str]:
    """A rotated column is a mix of all that were rotated with it."""
    used = list(plan.columns_of(party))
    if disguise.rotation and not set(used).isdisjoint(disguise.rotation.columns):
        used += disguise.rotation.columns
    return list(dict.fromkeys(used))


def for_true_values(
    plan: ScoringPlan, party: str, disguise: Disguise, true: Table
) -> tuple[ScoringPlan, Table, Table]:
    """The plan with the party's conditions in real units, and what its trees and its terms read.

    The thresholds are those of the party's model file, so `ppdm predict` agrees to the last bit.
    """
    if disguise.rotation and not set(disguise.rotation.columns) <= set(true):
        disguise = disguise.replace(rotation=None)  # No model uses those columns.
    disguised = disguise.apply(true)
    for name, column in true.categories.items():
        if (codes := disguise.categories.get(name)) and codes.pooled is None:
            # The disguise would make an unseen category a missing value, which has its own weight.
            renamed = column.renamed([codes.codes.get(each, _UNSEEN) for each in column.names])
            disguised = disguised.updated({name: renamed})
    # Rotated columns have no real units, so there it is the values that change.
    true = true.updated({name: disguised[name] for name in true if not disguise.has_units(name)})
    units = disguise.replace(
        numbers={n: m for n, m in disguise.numbers.items() if disguise.has_units(n)}
    )
    trees = {name: in_real_units(tree, party, units) for name, tree in plan.trees.items()}
    return plan.replace(trees=trees), _qualified(party, true), _qualified(party, disguised)


def count_unseen(true: Table, known: Mapping[str, Sequence[str]]) -> int:
    """The people who have a category that is not among those `known` from the study."""
    is_unseen = np.zeros(true.rows, bool)
    for name, column in true.categories.items():
        is_unseen |= (column.codes_in(known[name]) < 0) & ~column.missing
    return int(np.count_nonzero(is_unseen))


def _qualified(party: str, table: Table) -> Table:
    return Table({qualified(party, name): cells for name, cells in table.items()}, table.rows)
