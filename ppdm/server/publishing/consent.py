"""The table that the parties have agreed to publish, before it is sanitized again."""

from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.basics.names import qualified
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Table
from ppdm.common.model.options import DEFAULT_MAX_RISK
from ppdm.server.engine.erasure import remaining_rows
from ppdm.server.engine.operations import finished, results_of
from ppdm.server.engine.repair import check_uploads
from ppdm.server.store.home import ServerHome
from ppdm.server.store.merge import Merge, side_by_side


def ceiling_to_publish(home: ServerHome, name: str) -> float:
    """A table for the public may not expose more than the parties allowed the aggregator's."""
    return min(finished(home, name).config.max_joint_risk, DEFAULT_MAX_RISK)


def table_to_publish(home: ServerHome, name: str) -> Dataset:
    """The merged selected features and label, once every party has consented."""
    study = finished(home, name)
    if not study.config.row_classifiers:
        raise InputError(f"{name!r} has no table to publish: it released no row.")
    if silent := [
        party
        for party, participant in study.participants.items()
        if not participant.allows_publishing
    ]:
        raise PrivacyRefusal(
            f"Publishing needs every party's consent, and {', '.join(silent)} gave none. "
            f"A party consents with `ppdm-client allow-publish {name}`. After a restore, one that "
            "had consented runs `ppdm-client status`, which first repeats its erasures."
        )
    if study.purged or study.model_from_uid:
        why = "its releases were purged" if study.purged else "it only scored new people"
        raise InputError(f"{name!r} has no table to publish: {why}.")
    check_uploads(study)
    merge, tables = Merge(study), {}
    ranking = results_of(home, name).report.features
    for party, release in merge.releases.items():
        selected = {f.column for f in ranking if f.selected and f.party == party}
        table = release.features(None, filter(selected.__contains__, release.manifest.features))
        units = release.manifest.shared_units
        tables[party] = units.invert(table) if units else table
    features = Table(side_by_side(tables), study.matched_rows)
    marked = {
        study.config.label if column == manifest.label else qualified(party, column)
        for party, manifest in merge.manifests.items()
        for column in manifest.sensitive
    }
    sensitive = tuple(column for column in (*features, study.config.label) if column in marked)
    merged = Dataset(features, study.config.label, merge.label(), sensitive)
    return merged.take(remaining_rows(study))
