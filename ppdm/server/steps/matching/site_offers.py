"""What a party offers, once its sites are found to offer the same."""

from collections.abc import Iterator, Mapping
from itertools import permutations

from ppdm.common.basics.errors import StudyFailed
from ppdm.common.basics.names import folded, qualified, quoted
from ppdm.common.model.study_config import StudyConfig
from ppdm.common.protocol.alignment import Offer
from ppdm.server.store.step_records import Offers
from ppdm.server.store.study import Study

_HELD_AS = {"number": "numbers", "date": "dates", "category": "categories"}


def agreed_offers(study: Study, offers: Mapping[str, Offer]) -> Offers:
    config = study.config
    for party, (first, *others) in () if config.batch else config.sites.items():
        for site in others:
            pair = {first: offers[first], site: offers[site]}
            if faults := [*_of_label(study, party, pair), *_of_columns(config, party, pair)]:
                raise StudyFailed(
                    f"The sites {first} and {site} of {party} differ. {' '.join(faults)} Nothing "
                    "was spent. Correct that, and open a new study."
                )
    agreed = {}
    for party in config.parties:
        seats = [offers[seat] for seat in config.seats_of(party)]
        held = {folded(name): name for offer in reversed(seats) for name in offer.held_back}
        spelled = [name for name in seats[0].columns if folded(name) in held]
        agreed[party] = seats[0].replace(held_back=spelled or tuple(held.values()))
    return Offers(parties=agreed)


def _of_label(study: Study, party: str, pair: Mapping[str, Offer]) -> Iterator[str]:
    label, holders = study.config.label, study.label_holders
    if study.config.party_of(holders[0]) != party:
        return
    for one, other in permutations(pair):
        if one in holders and other not in holders:
            yield f"{one} has the label {label!r}, and {other} does not."
        elif one in holders and (
            only := sorted(set(pair[one].class_names) - set(pair[other].class_names))
        ):
            yield f"Of the classes of {label!r}, only {one} has {quoted(only)}."


def _of_columns(config: StudyConfig, party: str, pair: Mapping[str, Offer]) -> Iterator[str]:
    """Of those that the study counts."""
    named = {*config.named_columns, config.time_at(party)}
    kinds = {
        site: {
            folded(name): (name, kind)
            for name, kind in offer.columns.items()
            if config.takes_all_columns or qualified(party, name) in named
        }
        for site, offer in pair.items()
    }
    for one, other in permutations(pair):
        if only := [name for key, (name, _) in kinds[one].items() if key not in kinds[other]]:
            yield (
                f"Only {one} offers {quoted(only)}: at {other} it is absent or dropped, or "
                "has another heading. --drop leaves a column out."
            )
    (first, ours), (second, theirs) = kinds.items()
    for key, (name, kind) in ours.items():
        if key in theirs and theirs[key][1] != kind:
            yield (
                f"{name!r} holds {_HELD_AS[kind]} at {first}, and {_HELD_AS[theirs[key][1]]} at "
                f"{second}. `ppdm inspect` shows how it is read: --categorical reads numbers as "
                "codes, --missing names the text of a missing value, and --drop leaves it out."
            )
