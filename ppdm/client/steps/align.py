"""Agree on the study key, and send the keyed tokens of the party's IDs or match keys."""

from __future__ import annotations

import secrets
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from ppdm.client.entry.match_tokens import MatchTokens
from ppdm.client.entry.named_columns import spellings
from ppdm.client.governance.enforcement import policy_for
from ppdm.client.governance.gate import START_AGAIN, Tokens
from ppdm.client.governance.held_back import held_back
from ppdm.client.governance.log import has_sent_data
from ppdm.client.governance.trust import fingerprint, pin_keys
from ppdm.client.steps.due_step import DueStep
from ppdm.client.steps.repeated_columns import check_on_entry
from ppdm.client.transport.key_exchange import seal, unseal
from ppdm.common.basics import progress
from ppdm.common.basics.errors import StudyFailed
from ppdm.common.basics.names import folded
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Categories, Table
from ppdm.common.model.match_keys import match_keys
from ppdm.common.protocol.alignment import Entrance, Offer, matching_terms
from ppdm.common.protocol.id_forms import IdForm
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.readers.people.ids import normalised_ids
from ppdm.secure.keys import KEY_BYTES
from ppdm.secure.tokens import label_checks, sorted_tokens


def take(due: DueStep) -> wire.StudyState | None:
    state, home, workspace = due.state, due.server.home, due.workspace
    keys = pin_keys(home, state)
    if not has_sent_data(workspace):
        check_on_entry(workspace, due.party, is_allowed=due.submission.allow_repeat_release)
    holders = {party: fingerprint(key) for party, key in keys.items()}
    if state.sealed_key and len(keys) == len(state.parties):
        drawn = unseal(state.sealed_key, state.uid, keys, home)
        if drawn != workspace.record.key.drawn and has_sent_data(workspace):
            raise StudyFailed(f"The study key changed after data had left. {START_AGAIN}")
        workspace.update(drawn_key=drawn.hex(), key_holders=holders)
        return _send_tokens(due)
    if not all(party.certificate for party in state.parties):
        return None
    # After a restore the same key must come back. After a party lost its own, it must not.
    if workspace.record.key_holders != holders and not has_sent_data(workspace):
        drawn = due.submission.drawn_key or secrets.token_bytes(KEY_BYTES)
        workspace.update(drawn_key=drawn.hex(), key_holders=holders)
    key = workspace.record.key
    return due.server.offer_key(due.study, key.id, seal(key.drawn, state.uid, keys, home))


def _entrance(due: DueStep, label: Categories | None) -> Entrance:
    record, config = due.workspace.record, due.workspace.record.config
    entrance = Entrance(
        matching=matching_terms(config),
        id_form=None if config.match_on else IdForm.of(due.workspace.copy.ids()),
        match_keys=len(match_keys(config.match_on)),
        # In a private study, a check would show whether two holders give one person the same label.
        has_label_checks=label is not None and config.kind != "private",
        lists_unlabelled=label is not None and bool(label.missing.any()),
    )
    if config.batch:
        offer = Offer(held_back=record.held_back)
        return entrance.replace(offer=offer, asked_about=record.asked_about)
    offered, party = due.workspace.copy.offered(np.arange(1)), config.party_of(due.party)
    if offered.features:
        check = record.key.subkey(f"columns {sorted(map(folded, offered.features))}")[:8]
        entrance = entrance.replace(columns_check=check.hex())
    spelling = spellings(config, party, offered.features)
    classes = () if label is None else label.compact().names
    policy = policy_for(due.workspace.home, due.submission)
    held = held_back(due.workspace, policy, offered.features, party) if config.classifiers else ()
    offer = Offer(
        held_back=[spelling[name] for name in held],
        columns={spelling[name]: column.kind for name, column in offered.features.items()},
        sensitive=[
            spelling[n] for n in offered.sensitive if n in spelling and config.row_classifiers
        ],
        class_names=classes if party != due.party and not config.label_bands else (),
    )
    if config.kind == "joint":
        is_banded = classes and isinstance(config.label_bands, int)
        offer = offer.replace(classes=config.label_bands if is_banded else len(classes))
    return entrance.replace(offer=offer)


def _send_tokens(due: DueStep) -> wire.StudyState:
    progress.step("Hashing the IDs")
    workspace = due.workspace
    record, label = workspace.record, workspace.copy.label()
    if isinstance(record.config.label_bands, int):  # The cuts wait for the matched people.
        label = workspace.copy.label_as_read()
    people = Dataset(Table({}), id_name=record.table.id_name, ids=workspace.copy.ids())
    ids = normalised_ids(people, record.config.id_matching)
    if record.config.match_on:  # Two parties' own IDs may be alike, and mean different people.
        ids = pc.binary_replace_slice(ids, 0, 0, f"{due.party} ")
    tokens, order = sorted_tokens(record.key, ids)
    workspace.copy.store_rows("token_order", order)
    entrance = _entrance(due, label)
    label = None if label is None else label.take(order)
    checked = label if entrance.has_label_checks else None

    def arrays() -> Iterator[bytes]:
        yield tokens
        if checked is not None:
            yield label_checks(record.key, tokens, checked)
        if label is not None and entrance.lists_unlabelled:
            yield np.packbits(label.missing).tobytes()
        if record.config.match_on:
            for keyed in MatchTokens(record.key, workspace.copy.match_fields()).each_key(
                due.party, order
            ):
                yield keyed.astype("<u8").tobytes()
                if checked is not None:
                    yield label_checks(record.key, keyed.astype("<u8").repeat(2).tobytes(), checked)

    return due.gate.send(Tokens(len(order), arrays(), entrance))
