"""The first upload, and the list of people that answers it.

The tokens are followed by what the closing note lists.
"""

import numpy as np
from pydantic import Field

from ppdm.common.basics import limits
from ppdm.common.basics.errors import NotAccepted
from ppdm.common.basics.frozen import Frozen
from ppdm.common.data.table import Kind, Positions
from ppdm.common.model.study_config import MATCHING_KEYS, StudyConfig
from ppdm.common.protocol.id_forms import IdForm

LABEL_CHECK_BYTES = 4
KEY_TOKEN_BYTES = 8
AT_NO_SITE = -2
"""In the list of an optional party's first site, which speaks for those whom all of them lack."""
_PLACE = np.dtype("<i4")


class Offer(Frozen):
    """What a party brings to a study. All of it is public."""

    columns: dict[str, Kind] = Field(default_factory=dict, max_length=limits.MAX_COLUMNS)
    """Without the label. A column that the study file names is spelled as it is there."""
    sensitive: tuple[str, ...] = ()
    """In a study with rows, those of them that may only be counted with noise."""
    held_back: tuple[str, ...] = Field((), max_length=limits.MAX_COLUMNS)
    """Those that no prediction may read, so no scorecard takes them. The party does not say why."""
    classes: int = Field(0, ge=0, le=limits.MAX_CLASSES)
    class_names: tuple[str, ...] = Field((), max_length=limits.MAX_CLASSES)
    """From a site, so that sites which differ are found before anything is spent."""


class Entrance(Frozen):
    has_label_checks: bool = False
    """A keyed check of each person's label follows the tokens. Two holders' checks for a person
    are equal if their labels are, and say nothing else."""
    lists_unlabelled: bool = False
    """Then comes a bit for each person, which is 1 if they have no label."""
    match_keys: int = Field(0, ge=0)
    """Then, for each of so many keys, everyone's token and any label check. The first tokens
    then differ from party to party, and only put the people in a random order."""
    offer: Offer = Offer()
    asked_about: int | None = None
    """In a batch, the most people whom the party agreed that the others may ask about."""
    id_form: IdForm | None = None
    columns_check: str = Field("", max_length=64)
    """Keyed, and equal for two parties whose columns have the same names."""
    matching: str | None = None
    """The `matching_terms` under which the tokens were made."""


def matching_terms(config: StudyConfig) -> str:
    return config.model_dump_json(include=set(MATCHING_KEYS), exclude_defaults=True)


def listed_people(config: StudyConfig, party: str, places: Positions, tokens: int) -> bytes:
    """A bit for each of the party's tokens or, where that cannot give the order, their places."""
    if not _gets_places(config, party):
        is_listed = np.zeros(tokens, bool)
        is_listed[places] = True
        return np.packbits(is_listed).tobytes()
    return places.astype(_PLACE).tobytes()


def max_list_bytes(config: StudyConfig, party: str, tokens: int) -> int:
    if not _gets_places(config, party):
        return -(-tokens // 8)
    return _PLACE.itemsize * (tokens if _holds_everyone(config, party) else limits.MAX_ROWS)


def places_in(listed: bytes, config: StudyConfig, party: str, tokens: int) -> Positions:
    """In the study's order. -1 is a person who is not a site's own, or an optional party's."""
    if not _gets_places(config, party):
        return np.flatnonzero(np.unpackbits(np.frombuffer(listed or b"\0", np.uint8), count=tokens))
    places = np.frombuffer(listed, _PLACE, len(listed) // _PLACE.itemsize).astype(np.intp)
    own = (
        places
        if _holds_everyone(config, party)
        else places[(places != -1) & (places != AT_NO_SITE)]
    )
    ordered = own if _sets_order(config, party) else np.sort(own)
    if len(listed) % _PLACE.itemsize or (np.diff(ordered, prepend=-1, append=tokens) < 1).any():
        raise NotAccepted("The server's list of matched people does not fit this table.")
    return places


def _gets_places(config: StudyConfig, party: str) -> bool:
    return not (_holds_everyone(config, party) and _sets_order(config, party))


def _holds_everyone(config: StudyConfig, party: str) -> bool:
    return party in config.required_parties


def _sets_order(config: StudyConfig, party: str) -> bool:
    """The rows are in the first required party's token order, so the aggregator cannot pick it."""
    return not config.match_on or config.party_of(party) == config.required_parties[0]
