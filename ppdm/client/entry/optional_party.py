"""What differs for a party under `optional_parties`, which may lack some of the study's people."""

from __future__ import annotations

from dataclasses import replace

from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.data.dataset import Dataset
from ppdm.common.model.options import PartyOptions
from ppdm.sanitizers.methods.none import NoProtection
from ppdm.sanitizers.registry import sanitizer_for


def without_label(dataset: Dataset) -> Dataset:
    """A label leaves true, so its gaps would show exactly whom the party lacks."""
    if dataset.label is None:
        return dataset
    if not dataset.features:
        raise InputError("An optional party sends no label, and this one has no other column.")
    progress.note(f"An optional party sends no label, so {dataset.label_name!r} stays here.")
    return replace(dataset, label=None, label_name=None).with_features(dataset.features)


def check_hides_absence(options: PartyOptions) -> None:
    sanitizer = sanitizer_for(options.method, options.settings)
    if not (sanitizer.can_redraw_missing or isinstance(sanitizer, NoProtection)):
        raise PrivacyRefusal(
            f"As it is set, {options.method} would leave missing cells as they are, and so show "
            "whom an optional party lacks. Give --method controlled-noise, without scale=raw."
        )
