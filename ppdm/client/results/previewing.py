"""A release made only to be looked at. It is not kept, and `submit` draws its own noise."""

from pathlib import Path

from numpy.random import default_rng

from ppdm.client.entry.column_choice import check_releasable
from ppdm.client.governance.enforcement import check_reading, warn_of_unknown_names
from ppdm.client.governance.exclusion import admitted
from ppdm.client.governance.output_folders import remember_preview
from ppdm.client.governance.policy import Policy
from ppdm.client.governance.policy_files import load_policy
from ppdm.client.store.selection import select_columns
from ppdm.common.basics import progress
from ppdm.common.basics.locations import Location
from ppdm.common.basics.names import match_column
from ppdm.common.data.dataset import Dataset
from ppdm.common.model.options import PartyOptions
from ppdm.measures.anonymity.small_classes import with_small_classes_pooled
from ppdm.readers import column_names, id_column, load_dataset
from ppdm.readers.people.ids import matching_ids
from ppdm.report.folder import write_preview
from ppdm.report.folder_owner import refuse_other_study
from ppdm.report.preview import Preview, preview_of
from ppdm.sanitizers.protection import protect
from ppdm.sanitizers.registry import sanitizer_for


def preview_file(
    path: Location, options: PartyOptions, label: str | None, out: Path, home: Path
) -> Preview:
    refuse_other_study(out, None)
    dataset, options, _ = read_releasable(path, options, label, home)
    dataset = with_small_classes_pooled(dataset, options.max_risk)
    release = protect(dataset, options.protection, default_rng())
    preview = preview_of(dataset, release, max_hiding_failure=options.max_hiding_failure)
    remember_preview(home, out)
    write_preview(out, preview)
    return preview


def read_releasable(
    path: Location, options: PartyOptions, label: str | None, home: Path
) -> tuple[Dataset, PartyOptions, Policy]:
    """What of a file may be released outside a study, and the options that the policy leaves."""
    policy = load_policy(home)
    policy.check_options(options)
    options = policy.tightened(options)
    sanitizer_for(options.method, options.settings)
    progress.step("Reading the table")
    names = column_names(path, options.reader)
    if label is not None:
        match_column(label, names)
    options = options.replace(id=id_column(options.id, names))
    dataset = load_dataset(path, options.roles(label), options.reader)
    check_reading(policy, path, options, dataset)
    warn_of_unknown_names(policy, names)
    options = policy.tightened(options, names, dataset.label_name)
    dataset = select_columns(admitted(policy, home, dataset), options.replace(keep=(), drop=()))
    policy.check_columns(dataset.labelled())
    if dataset.ids is not None:
        matching_ids(dataset, "exact")
    check_releasable(dataset, options)
    return dataset, options, policy
